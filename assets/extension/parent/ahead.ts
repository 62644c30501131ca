/** Tells the server that agents may be about to start, so that their processes are ready by then. */

import type { ExtensionAPI, ExtensionContext, MessageUpdateEvent } from "@earendil-works/pi-coding-agent";
import { resources } from "../offer.ts";
import { trust } from "./host.ts";
import type { Link } from "./link.ts";

/**
 * Milliseconds between checks for agent calls. A call that finishes streaming sooner gains nothing from a spare
 * process, and starting one would only compete with it for the CPU.
 */
const CHECK_INTERVAL_MS = 50;
/** A script with a loop can make any number of calls. The server never starts more processes than can run at once. */
const ANY_NUMBER = 1000;

function callsInScript(code: string): number {
  const calls = code.match(/\bAgent\(/g)?.length ?? 0;
  return calls > 0 && /\.map\(|\bfor\s*\(/.test(code) ? ANY_NUMBER : calls;
}

function callsIn(message: MessageUpdateEvent["message"]): number {
  if (message.role !== "assistant") return 0;
  return message.content.reduce((sum, part) => {
    if (part.type !== "toolCall") return sum;
    return (
      sum + (part.name === "codemode" ? callsInScript(String(part.arguments.code)) : Number(part.name === "Agent"))
    );
  }, 0);
}

export function predictAgentCalls(pi: ExtensionAPI, server: Link, mayDelegate: () => boolean): void {
  let expected = 0;
  let timer: NodeJS.Timeout | undefined;

  const expect = (calls: number): void => {
    if (calls !== expected) server.tell({ type: "expect", calls });
    expected = calls;
  };

  const sendSpareHint = async (ctx: ExtensionContext): Promise<void> => {
    const { extensions, skills } = await resources(ctx);
    server.tell({
      type: "spareHint",
      trust: trust(pi, ctx),
      api: ctx.model?.api ?? "",
      oneShot: ctx.mode === "print" || ctx.mode === "json",
      resources: [...extensions, ...skills].map(({ path }) => path),
    });
  };

  // Errors are ignored, because without the hint agents only start more slowly.
  pi.on("agent_start", (_event, ctx) => {
    if (mayDelegate()) sendSpareHint(ctx).catch(() => {});
  });

  let latest: MessageUpdateEvent["message"];
  pi.on("message_update", ({ message, assistantMessageEvent: { type } }) => {
    if (!type.startsWith("toolcall")) return;
    latest = message;
    timer ??= setTimeout(() => {
      timer = undefined;
      expect(callsIn(latest));
    }, CHECK_INTERVAL_MS);
  });

  pi.on("message_end", () => {
    clearTimeout(timer);
    timer = undefined;
  });

  pi.on("turn_end", () => expect(0));
}
