/** What the extension and the server say to each other. `src/protocol/extension.rs` is the other side. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Available, Model } from "../models.ts";
import type { Branch, Offer } from "../offer.ts";
import type { Rule } from "../selectors.ts";

export interface Host {
  command: string[];
  inheritedFlags: string[];
  extensions: string[];
  /** The flags with which to start this Pi again, on a conversation that has its own model. */
  restart: string[];
  excludedTools: string[];
  agentDir: string | undefined;
  apiKey: { provider: string; key: string } | undefined;
  cwd: string;
  project: Project | undefined;
}

export interface Project {
  extensions: Offer["extensions"];
  skills: string[];
  settings: Record<string, unknown>;
  hiddenTools: string[];
  systemPrompt: string | undefined;
  appendSystemPrompt: string | undefined;
}

export interface CallContext extends Offer {
  trust: boolean | undefined;
  scripted: boolean;
  branch: Branch | undefined;
}

export interface ResultRow {
  name: string;
  status: "queued" | "running" | "done" | "failed" | "stopped";
  summary: string;
  text: string;
  error: string | null;
  /** The text is a question that the agent asks. */
  asks?: boolean;
}

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export interface Answer {
  text: string;
  structured: Json;
  reports: ResultRow[];
  delivers: string[];
}

export interface Progress {
  calls: string[];
  total: number;
  footer: string;
}

export interface ResultMessage {
  id: string;
  text: string;
  report: ResultRow;
}

export interface RunUsage {
  id: string;
  model: Model;
  usage: { input: number; output: number; cacheRead: number; cacheWrite: number; cost: number };
}

export interface ResultBatch {
  messages: ResultMessage[];
  wake: boolean;
  usages: RunUsage[];
}

export interface Catalog {
  agents: { name: string; description: string }[];
  /** The same, cut to fit the system prompt. */
  list: string;
  modelNames: string[];
  models: string[];
  /** Those that are installed. The first is Pi. */
  backends: string[];
  /** The config has `fallbackModels`, so every agent needs `modelNames`. */
  hasFallbacks: boolean;
  /** A project with agent files, about which the user has not decided. */
  undecided: string | null;
  undecidedCommands: ProjectCommands | null;
}

/** The shell commands in a project's config, by key. */
export interface ProjectCommands {
  project: string;
  commands: Record<string, string>;
}

export interface Mode {
  name: string;
  emoji: string | null;
  path: string;
  confirm: boolean;
  prompt: string;
  replacesPrompt: boolean;
  model: Model | null;
  note: string | null;
  thinking: ReturnType<ExtensionAPI["getThinkingLevel"]> | null;
  tools: Rule[];
  skills: Rule[];
}

/** An agent, or a saved agent, that a prompt can start with the name of. */
export interface Addressee {
  name: string;
  description: string;
  isSaved: boolean;
  isDismissed: boolean;
}

export type PromptState = "empty" | "draft" | "busy" | "away";

export interface DisplaySettings {
  colors: Record<string, string>;
  keys: Record<string, string[]>;
  hideThinking: boolean;
  trueColor: boolean;
  padding: number;
  codeIndent: string;
  editor: string | undefined;
}

export interface ImageSettings {
  maxColumns: number;
  cellWidth: number;
  cellHeight: number;
}

/** Each request's fields, and its answer. */
export interface Requests {
  open: [{ session: { id: string; file: string | undefined }; host: Host; delivered: string[] }, ResultBatch];
  close: [{ quitting: boolean }, null];
  waitForAgents: [Record<string, never>, null];
  isSessionLocked: [{ file: string }, boolean];
  catalog: [{ trust: boolean | undefined; tools: string[] }, Catalog];
  trust: [{ trusted: boolean }, Catalog];
  trustCommands: [{ question: ProjectCommands; trusted: boolean }, null];
  mode: [{ name: string; context: Offer | undefined }, Mode];
  /** Answered with what to show, if anything. */
  command: [{ args: string; available: Available }, string | null];
  addressees: [Record<string, never>, Addressee[]];
  /** Answered with what to show. */
  mention: [{ name: string; text: string; isFollowUp: boolean }, string];
  countActiveRuns: [Record<string, never>, number];
  call: [{ tool: string; args: unknown; context: CallContext }, Answer];
  collect: [{ delivered: string[] }, ResultBatch];
}

export type Notice =
  | { type: "extension" }
  | { type: "abort"; call: number }
  | ({ type: "displaySettings" } & DisplaySettings)
  | { type: "imageSettings"; images: ImageSettings | null }
  | { type: "imageConverted"; image: number; png: string | null }
  | { type: "prompt"; state: PromptState }
  | { type: "down"; ours: boolean }
  | { type: "working"; working: boolean }
  | { type: "read"; delivered: string[] }
  | { type: "spareHint"; trust: boolean | undefined; api: string; oneShot: boolean; resources: string[] }
  | { type: "expect"; calls: number }
  | ({ type: "described"; request: number } & ({ context: CallContext } | { error: string }))
  | { type: "toolDrawn"; key: string; lines: readonly string[] | null }
  | { type: "suspend" };

/** A finished tool call of an agent's. */
export interface Call {
  name: string;
  args: unknown;
  output: string;
  details: unknown;
  failed: boolean;
  expanded: boolean;
  width: number;
}

export type Push =
  | { type: "poke" }
  | { type: "warn"; message: string }
  | { type: "copy"; text: string }
  | { type: "edit"; text: string }
  | { type: "describe"; request: number; args: unknown; mayAsk: boolean }
  | { type: "draw"; key: string; call: Call }
  | { type: "convertImage"; image: number; mimeType: string; data: string }
  | { type: "reattach"; environment: Record<string, string | null> };

export type Incoming =
  | Push
  | { type: "reply"; id: number; value: unknown }
  | { type: "error"; id: number; message: string }
  | { type: "progress"; id: number; progress: Progress };
