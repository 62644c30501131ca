/** Has the server apply the permission rules of the agent's file to a tool call. */

import type { ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { ask } from "./protocol.ts";

export async function checkPermission(
  { toolName, input }: ToolCallEvent,
  ctx: ExtensionContext,
): Promise<ToolCallEventResult | undefined> {
  const permission = await ask(ctx, "permission", { tool: toolName, input }, ctx.signal);
  if (!permission) return { block: true, reason: "The call was interrupted." };
  const { refusal, question } = permission;
  if (!refusal) return undefined;
  if (question && (await ctx.ui.confirm(question.title, question.message, { signal: ctx.signal }))) return undefined;
  return { block: true, reason: refusal };
}
