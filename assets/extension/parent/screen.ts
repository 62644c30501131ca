/** Tells the server what it needs to draw beside Pi: the theme, the keys, and whose `↓` it is. */

import type { ExtensionAPI, ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { getCapabilities, getKeybindings, isKeyRelease, setCapabilities, type TUI } from "@earendil-works/pi-tui";
import { once } from "../lasting.ts";
import { focusedComponent } from "../unofficial.ts";
import type { Link } from "./link.ts";
import type { DisplaySettings, PromptState } from "./protocol.ts";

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

/** `theme.colors` only guesses at the terminal's default colours; the sequences are exact. */
function sequence(theme: Theme, token: string): string {
  return token.endsWith("Bg")
    ? theme.getBgAnsi(token as Parameters<Theme["getBgAnsi"]>[0])
    : theme.getFgAnsi(token as Parameters<Theme["getFgAnsi"]>[0]);
}

function look(pi: ExtensionAPI, theme: Theme): DisplaySettings {
  const settings = pi.getSettings();
  const bindings = Object.entries(getKeybindings().getResolvedBindings());
  return {
    colors: Object.fromEntries(Object.keys(theme.colors).map((token) => [token, sequence(theme, token)])),
    keys: Object.fromEntries(bindings.map(([action, keys]) => [action, [keys ?? []].flat()])),
    hideThinking: settings.hideThinkingBlock ?? false,
    trueColor: theme.getColorMode() === "truecolor",
    padding: settings.outputPad ?? 1,
    codeIndent: settings.markdown?.codeBlockIndent ?? "  ",
  };
}

/** The server can place kitty images on a screen that does not scroll. Anywhere else Pi must use its text form. */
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
  /** Undefined while an editor has the terminal. */
  tui(): TUI | undefined;
  leave(): void;
}

export function watchScreen(pi: ExtensionAPI, server: Link, ctx: ExtensionContext): Screen {
  let tui: TUI | undefined;
  let state: PromptState | undefined;
  let stale = true;
  // As the leader of its terminal's session Pi never really stops, so the client stops in its place.
  once("suspend", () => process.on("SIGTSTP", () => server.tell({ type: "suspend" })));

  const report = (now: PromptState): void => {
    if (now !== state) server.tell({ type: "prompt", state: now });
    state = now;
  };

  // A widget without lines is the way to get at the TUI, and to hear of each frame and theme change.
  ctx.ui.setWidget(
    "pi-agents-tui",
    (given, theme) => {
      tui = given;
      return {
        invalidate(): void {
          stale = true;
        },
        render(): string[] {
          if (stale) server.tell({ type: "displaySettings", ...look(pi, theme) });
          stale = false;
          report(promptState(given));
          limitImages(given);
          return [];
        },
      };
    },
    { placement: "belowEditor" },
  );

  ctx.ui.onTerminalInput((data) => {
    if (!tui || isKeyRelease(data)) return undefined;
    const keys = getKeybindings();
    if (keys.matches(data, "app.editor.external")) report("away");
    // At an empty prompt the key does nothing in Pi, so there is no need to keep it from Pi.
    if (keys.matches(data, "tui.editor.cursorDown")) server.tell({ type: "down", ours: promptState(tui) === "empty" });
    return undefined;
  });

  return { tui: () => (state === "away" ? undefined : tui), leave: () => report("away") };
}
