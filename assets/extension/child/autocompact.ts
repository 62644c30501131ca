/** Makes Pi compact early, at the agent's own threshold, without compacting on every turn. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { once } from "../process-state.ts";
import { adjustCompaction } from "../unofficial.ts";

interface State {
  limits?: { threshold: number; window: number };
  /** The context's size after the latest compaction. Infinite until it has been measured. */
  floor: number;
}

/**
 * Returns a function that turns autocompact on. That function returns false if this version of Pi does not allow it.
 */
export function prepareAutocompact(pi: ExtensionAPI): (threshold: number, window: number) => boolean {
  const state = once<State>("autocompact", () => ({ floor: 0 }));
  pi.on("session_compact", () => {
    state.floor = Number.POSITIVE_INFINITY;
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant" && !Number.isFinite(state.floor))
      state.floor = message.usage.totalTokens || state.floor;
  });
  // The threshold is a share of the model's context window.
  pi.on("model_select", ({ model: { contextWindow: window } }) => {
    const { limits } = state;
    if (limits && window > 0) state.limits = { threshold: (limits.threshold / limits.window) * window, window };
  });
  // A retry would fail again on every turn, so fall back to Pi's own threshold.
  pi.on("session_compact_failed", ({ aborted }) => {
    if (!aborted) state.limits = undefined;
  });

  return (firstThreshold, firstWindow) => {
    state.limits = { threshold: firstThreshold, window: firstWindow };
    return adjustCompaction((usual) => {
      if (!state.limits) return usual;
      const { threshold, window } = state.limits;
      const next = Math.max(threshold, state.floor + threshold / 2);
      return {
        enabled: true,
        reserveTokens: Math.floor(Math.max(window - next, usual.reserveTokens)),
        keepRecentTokens: Math.floor(Math.min(usual.keepRecentTokens, threshold / 4)),
      };
    });
  };
}
