/** An ordinary approval gate, as a user might have one. Agents load it like any other extension. */

import { type ExtensionAPI, isToolCallEventType } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.on("tool_call", async (event, ctx) => {
    if (!isToolCallEventType("bash", event) || !/\brm\b/.test(event.input.command)) return undefined;
    const allowed = await ctx.ui.confirm("Delete files?", event.input.command);
    return allowed ? undefined : { block: true, reason: "The user declined." };
  });
}
