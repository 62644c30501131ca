/** The tool that an agent with an output schema calls to submit its answer. The server validates the answer. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { ask } from "./protocol.ts";

export const ANSWER_TOOL = "submit_result";

export function registerAnswerTool(pi: ExtensionAPI, schema: Record<string, unknown>): void {
  // The schema is not nested in the parameters, because its `$ref`s would then resolve to the wrong place.
  const value = schema.type === "object" ? { type: "object", additionalProperties: true } : {};
  pi.registerTool({
    name: ANSWER_TOOL,
    label: ANSWER_TOOL,
    exposure: "model-only",
    description: `Hand in your final answer, which ends your task. \`value\` must match this JSON Schema: ${JSON.stringify(schema)}`,
    parameters: { type: "object", required: ["value"], properties: { value } },
    async execute(_id, args, _signal, _onUpdate, ctx) {
      const problems = await ask(ctx, "answer", { value: (args as { value: unknown }).value });
      if (problems) throw new Error(`The answer does not match the schema. Correct it and submit again. ${problems}`);
      return { content: [{ type: "text", text: "Accepted." }], details: undefined, terminate: true };
    },
  });
}
