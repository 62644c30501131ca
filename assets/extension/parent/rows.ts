/** Renders agent calls and reports in Pi's own transcript. */

import {
  type AgentToolResult,
  getMarkdownTheme,
  type KeybindingHints,
  type MessageRenderer,
  type Theme,
  type ToolRenderResultOptions,
} from "@earendil-works/pi-coding-agent";
import { Box, type Component, Container, Markdown, Spacer, Text, truncateToWidth } from "@earendil-works/pi-tui";
import type { Progress, ResultRow } from "../generated.ts";
import type { Receipt } from "./outbox.ts";

export interface Details extends Receipt {
  progress?: Progress;
  reports?: ResultRow[];
}

const PREVIEW_LINES = 8;
const PREVIEW_CALLS = 3;

const MARKS = {
  queued: ["muted", "·"],
  running: ["accent", "•"],
  done: ["success", "✓"],
  failed: ["error", "✗"],
  stopped: ["warning", "■"],
} as const;

/**
 * Replaces control characters with visible symbols, so that an agent's text cannot control the terminal or reorder a
 * row.
 */
export function sanitize(text: unknown): string {
  return String(text ?? "")
    .replace(/\r\n/g, "\n")
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (c) =>
      c < " " ? String.fromCharCode(0x2400 + c.charCodeAt(0)) : "\ufffd",
    );
}

function line(text: unknown): string {
  return sanitize(text).replace(/\s+/g, " ").trim();
}

function toComponent(render: (width: number) => string[]): Component {
  return { render, invalidate: () => {} };
}

function expandHint(what: string, theme: Theme, hints: KeybindingHints): string {
  return `${theme.fg("muted", `... (${what},`)} ${hints.keyHint("app.tools.expand", "to expand")}${theme.fg("muted", ")")}`;
}

/**
 * A collapsed report ends at a blank line, so that no paragraph or table is cut. Only a first block that is too long is
 * cut.
 */
function report(text: string, expanded: boolean, theme: Theme, hints: KeybindingHints): Component {
  const markdown = new Markdown(sanitize(text), 0, 0, getMarkdownTheme());
  return {
    invalidate: () => markdown.invalidate(),
    render(width: number): readonly string[] {
      const lines = markdown.render(width);
      if (expanded || lines.length <= PREVIEW_LINES) return lines;
      const gap = lines.slice(0, PREVIEW_LINES + 1).findLastIndex((row) => row.trim() === "");
      const kept = gap > 0 ? gap : PREVIEW_LINES;
      return [
        ...lines.slice(0, kept),
        "",
        truncateToWidth(expandHint(`${lines.length - kept} more lines`, theme, hints), width),
      ];
    },
  };
}

/** A collapsed error keeps its first line and its end, where a command's output says why it failed. */
function failure(error: string, expanded: boolean, theme: Theme, hints: KeybindingHints): Component {
  const lines = sanitize(error)
    .split("\n")
    .map((row) => theme.fg("error", row));
  const hidden = lines.length - PREVIEW_LINES;
  if (!expanded && hidden > 1) lines.splice(1, hidden, expandHint(`${hidden} more lines`, theme, hints));
  return new Text(lines.join("\n"), 0, 0);
}

function addBody(to: Container | Box, shown: ResultRow, expanded: boolean, theme: Theme, hints: KeybindingHints): void {
  const error = shown.error ? [failure(shown.error, expanded, theme, hints)] : [];
  for (const part of [...error, ...(shown.text ? [report(shown.text, expanded, theme, hints)] : [])]) {
    to.addChild(new Spacer(1));
    to.addChild(part);
  }
}

function heading(shown: ResultRow, theme: Theme): string {
  const [color, mark] = shown.asks ? (["warning", "?"] as const) : MARKS[shown.status];
  const active = shown.status === "queued" || shown.status === "running";
  // The row is not updated when the agent's state changes, so it shows only facts that stay true.
  const isPlain = shown.status === "done" || shown.summary === "discarded";
  const facts = active
    ? [shown.asks ? "asks" : "in the background"]
    : [...(isPlain ? [] : [shown.status]), shown.summary];
  return `${theme.fg(color, mark)} ${theme.fg("accent", line(shown.name))}${theme.fg("muted", ` · ${facts.join(" · ")}`)}`;
}

export function renderCall(tool: string, args: unknown, theme: Theme): Component {
  const { description, model, to, id, ids, message } = (args ?? {}) as Record<string, unknown>;
  const verb = tool === "Agent" ? "agent" : tool;
  const detail = line(model || message).slice(0, 200);
  const subject = theme.fg("accent", line(description ?? to ?? id ?? ids));
  const title = theme.fg("toolTitle", theme.bold(verb));
  return new Text(`${title} ${subject}${detail ? theme.fg("muted", ` · ${detail}`) : ""}`, 0, 0);
}

export function renderResult(
  result: AgentToolResult<Details | undefined>,
  { expanded }: ToolRenderResultOptions,
  theme: Theme,
  hints: KeybindingHints,
): Component {
  const { progress, reports } = result.details ?? {};
  if (progress) {
    const calls = expanded ? progress.calls : progress.calls.slice(-PREVIEW_CALLS);
    const earlier = progress.total - calls.length;
    const lines = [
      ...(earlier > 0 ? [expandHint(`${earlier} earlier tool calls`, theme, hints)] : []),
      ...calls.map((call) => theme.fg("toolOutput", line(call))),
      "",
      theme.fg("muted", line(progress.footer)),
    ];
    return toComponent((width) => lines.map((row) => truncateToWidth(row, width)));
  }
  if (!reports?.length) {
    const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
    return new Text(theme.fg("toolOutput", sanitize(text)), 0, 0);
  }
  const rows = new Container();
  for (const shown of reports) {
    if (shown !== reports[0]) rows.addChild(new Spacer(1));
    rows.addChild(new Text(heading(shown, theme), 0, 0));
    addBody(rows, shown, expanded, theme, hints);
  }
  return rows;
}

export const renderReport: MessageRenderer<{ report: ResultRow }> = (message, options, theme) => {
  const shown = message.details?.report;
  if (!shown) return undefined;
  const box = new Box(options.outputPad, 1, (text) => theme.bg("customMessageBg", text));
  box.addChild(new Text(`${theme.fg("customMessageLabel", theme.bold("agent"))} ${heading(shown, theme)}`, 0, 0));
  addBody(box, shown, options.expanded, theme, options);
  return box;
};
