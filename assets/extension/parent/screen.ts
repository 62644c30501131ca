/** Tells the server what it needs to draw beside Pi: the theme, the key bindings, and whether Pi needs the `↓` key. */

import type { ExtensionAPI, ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import {
  getCapabilities,
  getCellDimensions,
  getKeybindings,
  isKeyRelease,
  setCapabilities,
  type TUI,
} from "@earendil-works/pi-tui";
import type { DisplaySettings, ImageSettings, PromptState } from "../generated.ts";
import { once } from "../process-state.ts";
import { focusedComponent } from "../unofficial.ts";
import type { Link } from "./link.ts";

interface Prompt {
  getText?: () => string;
  onSubmit?: unknown;
  isShowingAutocomplete?: () => boolean;
}

/** Pickers and dialogs take the focus, and their text fields have no `getText`. */
function promptState(tui: TUI): PromptState {
  const focused = focusedComponent(tui) as Prompt | null | undefined;
  if (!focused?.onSubmit || !focused.getText) return "busy";
  return focused.getText() === "" && !focused.isShowingAutocomplete?.() ? "empty" : "draft";
}

/**
 * Returns a token's escape sequence. `theme.colors` is not used, because it only guesses the terminal's default
 * colours.
 */
function sequence(theme: Theme, token: string): string {
  return token.endsWith("Bg")
    ? theme.getBgAnsi(token as Parameters<Theme["getBgAnsi"]>[0])
    : theme.getFgAnsi(token as Parameters<Theme["getFgAnsi"]>[0]);
}

function displaySettings(pi: ExtensionAPI, theme: Theme): DisplaySettings {
  const settings = pi.getSettings();
  const bindings = Object.entries(getKeybindings().getResolvedBindings());
  return {
    colors: Object.fromEntries(Object.keys(theme.colors).map((token) => [token, sequence(theme, token)])),
    keys: Object.fromEntries(bindings.map(([action, keys]) => [action, [keys ?? []].flat()])),
    hideThinking: settings.hideThinkingBlock ?? false,
    trueColor: theme.getColorMode() === "truecolor",
    padding: settings.outputPad ?? 1,
    codeIndent: settings.markdown?.codeBlockIndent ?? "  ",
    editor: settings.externalEditor || undefined,
  };
}

/** The image protocol of the user's terminal, which `limitImages` hides from Pi, and what the server was last told. */
export function terminalImages(): { protocol: ReturnType<typeof getCapabilities>["images"]; sent?: string } {
  return once("terminal images", () => ({ protocol: getCapabilities().images }));
}

function imageSettings(terminal: ReturnType<ExtensionAPI["getSettings"]>["terminal"]): ImageSettings | null {
  if (terminalImages().protocol !== "kitty" || terminal?.showImages === false) return null;
  const { widthPx, heightPx } = getCellDimensions();
  const maxColumns = Math.min(Math.max(Math.floor(terminal?.imageWidthCells ?? 60), 1), 1000);
  return { maxColumns, cellWidth: Math.round(widthPx), cellHeight: Math.round(heightPx) };
}

/** The server can show only kitty images, and only in fullscreen mode. In other cases Pi must show images as text. */
function limitImages(tui: TUI): void {
  const capabilities = getCapabilities();
  if (!capabilities.images || (capabilities.images === "kitty" && tui.mode === "fullscreen")) return;
  setCapabilities({ ...capabilities, images: null });
  setTimeout(() => {
    tui.invalidate();
    tui.requestRender();
  }, 0).unref();
}

export interface Screen {
  /** Undefined while an external editor is using the terminal. */
  tui(): TUI | undefined;
  leave(): void;
}

export function watchScreen(pi: ExtensionAPI, server: Link, ctx: ExtensionContext): Screen {
  let tui: TUI | undefined;
  let state: PromptState | undefined;
  let stale = true;
  let terminal = pi.getSettings().terminal;
  // Pi is the session leader of its terminal, so SIGTSTP does not stop it. The client is suspended instead.
  once("suspend", () => process.on("SIGTSTP", () => server.tell({ type: "suspend" })));

  // A pane that opens and closes at once has cut Pi's screen, though Pi finds its size unchanged.
  let drawnAt = "";
  const size = (): string => `${process.stdout.columns}x${process.stdout.rows}`;
  const redraw = (): void => {
    if (tui?.mode === "fullscreen" && size() === drawnAt) tui.requestRender(true);
  };
  const resizes = once("resizes", () => {
    const latest = { redraw };
    process.on("SIGWINCH", () => latest.redraw());
    return latest;
  });
  resizes.redraw = redraw;

  const report = (now: PromptState): void => {
    if (now !== state) server.tell({ type: "prompt", state: now });
    state = now;
  };

  // An empty widget gives access to the TUI, and is called on each frame and each theme change.
  ctx.ui.setWidget(
    "pi-agents-tui",
    (given, theme) => {
      tui = given;
      return {
        invalidate(): void {
          stale = true;
        },
        render(): string[] {
          if (stale) server.tell({ type: "displaySettings", ...displaySettings(pi, theme) });
          if (stale) terminal = pi.getSettings().terminal;
          stale = false;
          drawnAt = size();
          // The size of a cell is known only once the terminal has answered Pi.
          const images = imageSettings(terminal);
          const json = JSON.stringify(images);
          if (json !== terminalImages().sent) server.tell({ type: "imageSettings", images });
          terminalImages().sent = json;
          report(promptState(given));
          limitImages(given);
          return [];
        },
      };
    },
    { placement: "belowEditor" },
  );

  ctx.ui.onTerminalInput((data) => {
    // Text is never one of these keys, and matching would delay each letter.
    if (!tui || data >= " " || isKeyRelease(data)) return undefined;
    const keys = getKeybindings();
    if (keys.matches(data, "app.editor.external")) report("away");
    // At an empty prompt this key does nothing in Pi, so the key does not need to be consumed here.
    if (keys.matches(data, "tui.editor.cursorDown")) server.tell({ type: "down", ours: promptState(tui) === "empty" });
    return undefined;
  });

  return { tui: () => (state === "away" ? undefined : tui), leave: () => report("away") };
}
