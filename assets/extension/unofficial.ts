/** Every use of a hook that Pi does not promise. Each is detected first, and has a public fallback. */

import { type ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";

import type { Component, TUI } from "@earendil-works/pi-tui";

interface Registry {
  runtime?: { setRuntimeApiKey?: (provider: string, key: string) => Promise<void> };
}

/** What `--api-key` does. The fallback, a provider override, loses to a stored login. */
export async function preferApiKey(ctx: ExtensionContext, provider: string, key: string): Promise<void> {
  await (ctx.modelRegistry as unknown as Registry).runtime?.setRuntimeApiKey?.(provider, key);
}

/** Without it `↓` always stays Pi's, and `/agents` and the prefix open the drawer. */
export function focusedComponent(tui: TUI): Component | null | undefined {
  return (tui as TUI & { getFocusedComponent?: () => Component | null }).getFocusedComponent?.();
}

type Compaction = ReturnType<SettingsManager["getCompactionSettings"]>;

/** Changes the compaction settings for this process alone. Without it Pi compacts near the end of the window. */
export function adjustCompaction(adjust: (usual: Compaction) => Compaction): boolean {
  const usual = SettingsManager?.prototype.getCompactionSettings;
  if (typeof usual !== "function") return false;
  SettingsManager.prototype.getCompactionSettings = function (...args): Compaction {
    return adjust(usual.apply(this, args));
  };
  return true;
}
