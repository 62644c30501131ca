/** The companion extension: gives the main Pi its agent tools, and relays everything to the server. */

import { copyToClipboard, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { once } from "../lasting.ts";
import { readCatalog } from "./catalog.ts";
import { registerCommands } from "./commands.ts";
import { host } from "./host.ts";
import { link } from "./link.ts";
import { AgentMode } from "./mode.ts";
import { Outbox, REPORT } from "./outbox.ts";
import { plain, renderReport } from "./rows.ts";
import { watchScreen } from "./screen.ts";
import { registerTools } from "./tools.ts";

export default function (pi: ExtensionAPI): void {
  const server = link();
  if (!server) return;
  const outbox = new Outbox(pi, server);
  const mode = new AgentMode(pi, server);
  const beforeReload = once("before reload", () => ({ muted: true }));

  pi.registerMessageRenderer(REPORT, renderReport);
  registerTools(pi, server, outbox, mode);
  registerCommands(pi, server, mode);

  pi.on("session_start", async (event, ctx) => {
    server.onPush = (push) => {
      if (push.type === "poke") outbox.poke();
      else if (push.type === "copy") copyToClipboard(push.text).catch(() => {});
      else if (ctx.hasUI) ctx.ui.notify(plain(push.message), "warning");
      else console.error(plain(push.message));
    };
    if (ctx.mode === "tui") watchScreen(pi, server, ctx);
    const session = { id: ctx.sessionManager.getSessionId(), file: ctx.sessionManager.getSessionFile() };
    const muted = event.reason !== "reload" || beforeReload.muted;
    await outbox.open(ctx, muted, (delivered) => server.ask("open", { session, host: host(ctx), delivered }));
    await readCatalog(pi, server, ctx, false);
    await mode.restore(ctx);
  });

  pi.on("session_shutdown", async (event) => {
    server.onPush = () => {};
    beforeReload.muted = outbox.close();
    if (event.reason !== "reload") await server.ask("close", {}).catch(() => {});
  });
}
