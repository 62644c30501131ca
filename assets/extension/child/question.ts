/** The tool with which an agent asks a question. The server finds somebody to answer it. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { QuestionTool } from "../generated.ts";
import { withoutBlanks } from "../schema.ts";
import { ask } from "./protocol.ts";

export function registerQuestionTool(pi: ExtensionAPI, { name, description, inputSchema }: QuestionTool): void {
  pi.registerTool({
    name,
    label: name,
    description,
    parameters: inputSchema,
    exposure: "model-only",
    // The agent gives up its slot while it waits, so no other tool of its own may be running.
    executionMode: "sequential",
    prepareArguments: (args) => withoutBlanks(args, inputSchema) as never,
    async execute(_id, args, signal, _onUpdate, ctx) {
      const reply = await ask(ctx, "question", { args }, signal);
      if (!reply || "error" in reply)
        throw new Error(reply?.error ?? "The question was interrupted before an answer came.");
      return { content: [{ type: "text", text: reply.text }], details: undefined };
    },
  });
}
