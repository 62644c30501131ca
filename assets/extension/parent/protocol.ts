/** What the extension and the server say to each other. `src/protocol/extension.rs` is the other side. */

export interface Model {
  provider: string;
  id: string;
  contextWindow: number;
}

export interface Host {
  command: string[];
  guards: string[];
  excludedTools: string[];
  agentDir: string | undefined;
  apiKey: { provider: string; key: string } | undefined;
  cwd: string;
}

export interface CallContext {
  model: Model | undefined;
  thinking: string;
  models: Model[];
  codemode: boolean;
  trust: boolean | undefined;
  scripted: boolean;
  branch: { entries: unknown[]; tokens: number | undefined; file: string | undefined } | undefined;
}

export interface Shown {
  name: string;
  status: "queued" | "running" | "done" | "failed" | "stopped";
  summary: string;
  text: string;
  error: string | null;
}

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export interface Answer {
  text: string;
  structured: Json;
  reports: Shown[];
  delivers: string[];
}

export interface Progress {
  calls: string[];
  total: number;
  footer: string;
}

export interface Letter {
  id: string;
  text: string;
  report: Shown;
}

export interface Bill {
  id: string;
  model: Model;
  usage: { input: number; output: number; cacheRead: number; cacheWrite: number; cost: number };
}

export interface Mail {
  letters: Letter[];
  wake: boolean;
  bills: Bill[];
}

export type PromptState = "empty" | "busy" | "away";

export interface Look {
  colors: Record<string, string>;
  keys: Record<string, string[]>;
  hideThinking: boolean;
  padding: number;
  codeIndent: string;
}

/** Each request's fields, and its answer. */
export interface Requests {
  open: [{ session: { id: string; file: string | undefined }; host: Host; delivered: string[] }, Mail];
  close: [Record<string, never>, null];
  linger: [Record<string, never>, null];
  taken: [{ file: string }, boolean];
  count: [Record<string, never>, number];
  call: [{ tool: string; args: unknown; context: CallContext }, Answer];
  collect: [{ delivered: string[] }, Mail];
}

export type Notice =
  | { type: "extension" }
  | { type: "abort"; call: number }
  | ({ type: "look" } & Look)
  | { type: "prompt"; state: PromptState }
  | { type: "down"; ours: boolean }
  | { type: "command"; args: string }
  | { type: "suspend" };

export type Push = { type: "poke" } | { type: "copy"; text: string } | { type: "warn"; message: string };

export type Incoming =
  | Push
  | { type: "reply"; id: number; value: unknown }
  | { type: "error"; id: number; message: string }
  | { type: "progress"; id: number; progress: Progress };
