/** Holds a turn's tools back until the server has a snapshot of the files as they are before them. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { ANSWER_TOOL } from "./answer.ts";
import { ask } from "./protocol.ts";

/** A script's own calls are checked one by one. */
const READ_ONLY = new Set(["read", "grep", "find", "ls", "codemode", "AskParent", ANSWER_TOOL]);

/** Returns the function to await before each tool runs. */
export function followSteps(pi: ExtensionAPI): (tool: string, ctx: ExtensionContext) => Promise<void> {
  let permitted: Promise<unknown> | undefined;
  pi.on("turn_start", () => {
    permitted = undefined;
  });
  return async (tool, ctx) => {
    if (READ_ONLY.has(tool)) return;
    permitted ??= ask(ctx, "writing", {}, ctx.signal);
    await permitted;
  };
}
