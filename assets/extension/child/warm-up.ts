/**
 * Makes a spare process run the code for a model request without sending one, so that its first real request is fast.
 */

import * as ai from "@earendil-works/pi-ai/compat";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/**
 * Only Pi's built-in APIs are used, because they are known to stop when `onPayload` throws. An extension's might not.
 */
const APIS = new Map([
  ["anthropic-messages", ai.anthropicMessagesApi],
  ["google-generative-ai", ai.googleGenerativeAIApi],
  ["openai-completions", ai.openAICompletionsApi],
  ["openai-responses", ai.openAIResponsesApi],
]);

function refuse(): never {
  throw new Error("This is only a warm-up.");
}

export async function warmUpApi(model: ai.Model<ai.Api> | undefined): Promise<void> {
  const streams = APIS.get(model?.api ?? "")?.();
  if (!streams || !model) return;
  const messages = [{ role: "user" as const, content: "", timestamp: 0 }];
  const options = { apiKey: "none", onPayload: refuse, fetch: refuse, maxRetries: 0 };
  await streams.streamSimple(model, ai.normalizeContext({ messages }), options).result();
}

export function registerWarmUp(pi: ExtensionAPI): void {
  pi.registerCommand("pi-agents-warm-up", {
    async handler(api, ctx) {
      // Node loads its HTTP client on first use.
      await (await fetch("data:,")).text();
      await warmUpApi(ctx.modelRegistry.getAvailable().find((model) => model.api === api));
    },
  });
}
