/** The private channel to the server. Each request is an input dialog with a reserved title, and is never shown. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Offer } from "../offer.ts";
import type { Answer } from "../parent/protocol.ts";
import type { Schema } from "../schema.ts";
import type { Rule } from "../selectors.ts";
import type { Place } from "./place.ts";

export const CHANNEL = "pi-agents-tui:channel";

export interface QuestionTool {
  name: string;
  description: string;
  inputSchema: Schema;
}

/** Written by `src/backend/pi/launch.rs`. */
export interface Setup {
  model: { provider: string; id: string };
  thinking: ReturnType<ExtensionAPI["getThinkingLevel"]>;
  tools: Rule[];
  /** Null if the agent's selectors leave it out. */
  questionTool: QuestionTool | null;
  skills: Rule[];
  codemode: boolean;
  contextFiles: string[];
  parentCwd: string;
  worktree: { repo: string; path: string } | null;
  compactsAt: number | null;
  outputSchema: Record<string, unknown> | null;
  /** The saved agents that this agent may start, formatted as a list for its model. Empty if there are none. */
  subagents: string;
  modelNames: string[];
  cwd: string;
  /** Null if the tools run in this process. */
  place: Place | null;
  hasProjectSettings: boolean;
  /** Whether the server has to decide about each tool call. */
  hasPermissions: boolean;
  /** Without a screen, the server declines every dialog. */
  hasScreen: boolean;
  customPrompt: string | null;
  sections: Record<string, string>;
}

export interface Verdict {
  note: string | null;
  refusal: string | null;
}

/** A question of an extension about a tool call, which got no answer. */
export interface Unanswered {
  extension: string;
  tool: string;
  cause: "custom" | "keys" | "noScreen" | "dismissed";
}

/** `refusal` is the reason to block the call, unless there is a `question` and the user says yes to it. */
export interface Permission {
  refusal: string | null;
  question: { title: string; message: string } | null;
}

/** For each request type: the request's fields, and the type of the response. */
interface Requests {
  setup: [Record<string, never>, Setup];
  ready: [{ notes: string[]; tools: string[] }, null];
  setupFailed: [{ error: string }, null];
  /**
   * `currentVerdict` returns the current budget verdict when a prompt starts. `turn` returns a new one after a turn with tool
   * calls.
   */
  currentVerdict: [Record<string, never>, Verdict];
  turn: [Record<string, never>, Verdict];
  call: [
    { token: string; tool: string; args: unknown; context: Offer & { scripted: boolean } },
    Answer | { error: string },
  ];
  question: [{ args: unknown }, { text: string } | { error: string }];
  /** The response is the model to go on with, or null if there is none. */
  providerFailed: [
    { error: string; contextTokens: number; models: string[] },
    Pick<Setup, "model" | "thinking"> | null,
  ];
  permission: [{ tool: string; input: unknown }, Permission];
  /** The response is the reason to give the model. */
  unanswered: [Unanswered, string];
  abandon: [{ token: string }, null];
  /** The response lists the validation errors, or is null if the answer is valid. */
  answer: [{ value: unknown }, string | null];
}

/** Returns null if the server declines the request, which it does while it ends the process. */
export async function ask<K extends keyof Requests>(
  ctx: Pick<ExtensionContext, "ui">,
  type: K,
  fields: Requests[K][0],
  signal?: AbortSignal,
): Promise<Requests[K][1] | null> {
  return JSON.parse((await ctx.ui.input(CHANNEL, JSON.stringify({ type, ...fields }), { signal })) ?? "null");
}
