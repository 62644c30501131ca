/** `/agents`, and the question before leaving a conversation whose agents are at work. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import { noticeOnce } from "./tools.ts";

export function registerCommands(pi: ExtensionAPI, server: Link): void {
  pi.registerCommand("agents", {
    description: "List and manage agents",
    handler: async (args) => server.tell({ type: "command", args }),
  });

  // When two extensions register it, Pi numbers both and would send the bare command to the model.
  pi.on("input", (event) => {
    const typed = event.source === "interactive" ? /^\/agents(?:\s+(.*))?$/s.exec(event.text.trim()) : null;
    if (!typed) return undefined;
    server.tell({ type: "command", args: typed[1] ?? "" });
    return { action: "handled" };
  });

  pi.on("session_start", (_event, ctx) => {
    if (ctx.mode === "tui" && pi.getCommands().some((command) => command.name === "agents:2")) {
      noticeOnce(ctx, "Another extension also provides /agents. In this launch it is /agents:2.");
    }
  });

  const confirmLeaving = async (_event: unknown, ctx: ExtensionContext): Promise<{ cancel: boolean } | undefined> => {
    const active = ctx.mode === "tui" ? await server.ask("count", {}) : 0;
    if (active === 0) return undefined;
    const title = active === 1 ? "An agent is still working" : `${active} agents are still working`;
    const stop = await ctx.ui.confirm(title, "Stop and leave? They can be resumed from this conversation.");
    return stop ? undefined : { cancel: true };
  };
  pi.on("session_before_switch", async (event, ctx) => {
    const file = event.targetSessionFile;
    if (!file || !(await server.ask("taken", { file }))) return confirmLeaving(event, ctx);
    ctx.ui.notify("That conversation is open in another pi-agents-tui. Use it there, or quit it first.", "warning");
    return { cancel: true };
  });
  pi.on("session_before_fork", confirmLeaving);
}
