/** The companion extension: gives the main Pi its agent tools, and relays everything to the server. */

import {
  convertToPng,
  copyToClipboard,
  type ExtensionAPI,
  type ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import type { CallContext } from "../generated.ts";
import { once } from "../process-state.ts";
import { saveSession } from "../unofficial.ts";
import { readCatalog } from "./catalog.ts";
import { registerCommands } from "./commands.ts";
import { callContext, host } from "./host.ts";
import { link } from "./link.ts";
import { registerMentions } from "./mentions.ts";
import { AgentMode } from "./mode.ts";
import { Outbox, REPORT } from "./outbox.ts";
import type { Push } from "./protocol.ts";
import { renderReport, sanitize } from "./rows.ts";
import { type Screen, watchScreen } from "./screen.ts";
import { captureRenderers, edit, reattach } from "./services.ts";
import { noticeOnce, registerTools } from "./tools.ts";

export default function (pi: ExtensionAPI): void {
  const server = link();
  if (!server) return;
  const outbox = new Outbox(pi, server);
  const mode = new AgentMode(pi, server);
  const beforeReload = once("before reload", () => ({ muted: true }));

  pi.registerMessageRenderer(REPORT, renderReport);
  registerTools(pi, server, outbox, mode);
  registerCommands(pi, server, mode);
  registerMentions(pi, server);

  const draw = captureRenderers(pi);

  /** Gives the context for an agent that the user starts. */
  const describe = async (args: unknown, mayAsk: boolean, ctx: ExtensionContext): Promise<CallContext> => {
    if (mayAsk) await readCatalog(pi, server, ctx, true);
    if (!saveSession(ctx)) noticeOnce(ctx, "Pi saves this conversation, with its agents, once you send it a message.");
    return callContext(pi, ctx, args, true);
  };

  const handlePush = async (push: Push, ctx: ExtensionContext, screen: Screen | undefined): Promise<void> => {
    const tui = screen?.tui();
    switch (push.type) {
      case "poke":
        return outbox.poke();
      case "warn":
        return ctx.hasUI ? ctx.ui.notify(sanitize(push.message), "warning") : console.error(sanitize(push.message));
      case "copy":
        return copyToClipboard(push.text);
      case "reattach":
        return reattach(push.environment, tui);
      case "draw":
        return server.tell({ type: "toolDrawn", key: push.key, lines: (tui && draw(push.call, tui)?.slice()) ?? null });
      case "convertImage": {
        const png = await convertToPng(push.data, push.mimeType).catch(() => null);
        return server.tell({ type: "imageConverted", image: push.image, png: png?.data ?? null });
      }
      case "describe":
        return server.tell({
          type: "described",
          request: push.request,
          ...(await describe(push.args, push.mayAsk, ctx).then(
            (context) => ({ context }),
            (error: Error) => ({ error: `Pi could not describe the session: ${error.message}` }),
          )),
        });
      case "edit":
        screen?.leave();
        return tui && edit(pi, push.text, tui);
    }
  };

  pi.on("agent_start", () => server.tell({ type: "working", working: true }));
  pi.on("agent_settled", () => server.tell({ type: "working", working: false }));

  pi.on("session_start", async (event, ctx) => {
    const screen = ctx.mode === "tui" ? watchScreen(pi, server, ctx) : undefined;
    // None of these is worth ending Pi for.
    server.listen((push) => void handlePush(push, ctx, screen).catch(() => {}));
    const session = { id: ctx.sessionManager.getSessionId(), file: ctx.sessionManager.getSessionFile() };
    const muted = event.reason !== "reload" || beforeReload.muted;
    const described = await host(pi, ctx);
    await outbox.open(ctx, muted, (delivered) => server.ask("open", { session, host: described, delivered }));
    await readCatalog(pi, server, ctx, false);
    await mode.restore(ctx);
  });

  pi.on("session_shutdown", async (event) => {
    server.listen(undefined);
    beforeReload.muted = outbox.close();
    if (event.reason !== "reload") await server.ask("close", { quitting: event.reason === "quit" }).catch(() => {});
  });
}
