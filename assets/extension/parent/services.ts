/** Handles the server's requests that need Pi's terminal, renderers or clipboard. */

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type ExtensionAPI, ToolExecutionComponent, type ToolRenderers } from "@earendil-works/pi-coding-agent";
import { getCapabilities, resetCapabilitiesCache, setCapabilities, type TUI } from "@earendil-works/pi-tui";
import type { FinishedCall } from "../generated.ts";
import { sanitize } from "./rows.ts";
import { terminalImages } from "./screen.ts";

function restart(tui: TUI): void {
  tui.start();
  tui.requestRender(true);
}

/**
 * Adapts Pi to a newly attached terminal. Pi queries the keyboard protocol when its TUI starts, and the colours when
 * the colour scheme changes.
 */
export function reattach(environment: Record<string, string | null>, tui: TUI | undefined): void {
  for (const [name, value] of Object.entries(environment)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
  const before = getCapabilities().images;
  // Pi then detects the capabilities again, and applies the user's `terminal` settings to them.
  resetCapabilitiesCache();
  const { images, ...rest } = getCapabilities();
  Object.assign(terminalImages(), { protocol: images, sent: undefined });
  setCapabilities({ ...rest, images: images === before ? images : null });
  if (!tui) return;
  tui.stop({ preserveScreen: true });
  restart(tui);
}

/** Runs the user's editor on a copy of the text, as Ctrl+G does on the prompt. */
export function edit(pi: ExtensionAPI, text: string, tui: TUI): void {
  const editor = pi.getSettings().externalEditor || process.env.VISUAL || process.env.EDITOR || "vi";
  const folder = mkdtempSync(join(tmpdir(), "pi-agents-"));
  writeFileSync(join(folder, "result.md"), text);
  tui.stop({ preserveScreen: true });
  const run = spawn("sh", ["-c", `${editor} "$1"`, "sh", join(folder, "result.md")], { stdio: "inherit" });
  run.on("error", () => {});
  run.on("close", () => {
    rmSync(folder, { recursive: true, force: true });
    restart(tui);
  });
}

/**
 * Returns a function that renders an agent's tool call as this Pi would. It works only for tools that this Pi has
 * already rendered.
 */
export function captureRenderers(pi: ExtensionAPI): (call: FinishedCall, tui: TUI) => readonly string[] | null {
  const known = new Map<string, () => ToolRenderers | undefined>();
  pi.registerToolRenderer((name, next) => {
    known.set(name, next);
    return next();
  });
  const sanitizeDeep = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value, (_key, part) => (typeof part === "string" ? sanitize(part) : part)));

  return (given, tui) => {
    const renderers = known.get(given.name)?.();
    if (!renderers?.renderCall && !renderers?.renderResult) return null;
    const { name, args, output, details, failed, expanded, width } = sanitizeDeep(given);
    try {
      const options = { showImages: false, outputPad: pi.getSettings().outputPad };
      const row = new ToolExecutionComponent(name, `agent/${name}`, args, options, renderers, tui, process.cwd());
      row.setArgsComplete();
      row.setExpanded(expanded);
      row.updateResult({ content: [{ type: "text", text: output }], details, isError: failed }, false);
      return row.render(width);
    } catch {
      // The server falls back to its own rendering, which works for any tool.
      return null;
    }
  };
}
