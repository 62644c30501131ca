/** The JSON that `src/view/` and `src/web/` produce. Times are milliseconds since 1970. */

type Version = { generation: number; revision: number };
type Status = "queued" | "running" | "done" | "failed" | "stopped";

type Form =
  | { type: "select" | "question"; options: string[] }
  | { type: "confirm"; message: string }
  | { type: "input"; placeholder: string }
  | { type: "editor"; prefill: string };
type Dialog = { id: string; title: string; form: Form; expiresAt: number | null };
type Choice = { confirmed: boolean } | { value: string } | "declined";

type RunTimes = {
  queued: number;
  started: number | null;
  ended: number | null;
  spans: ["setup" | "verify" | "waiting", number, number | null][];
};

type Row = {
  id: string;
  name: string;
  status: Status;
  state: string;
  line: string;
  site?: string;
  work?: "landed" | "discarded";
  /** Null if it is not known. */
  cost: number | null;
  dialog?: Dialog;
  pending?: string[];
  changes?: { added: number; removed: number; files: number };
  verify?: string;
  runs: RunTimes[];
  version: Version;
};

/** The length and the colour's name of each piece of code. */
type Runs = [number, string][];
type Code = { type: "code"; language: string; text: string; runs?: Runs };
type Mark =
  | { type: "open"; tag: keyof HTMLElementTagNameMap; start?: number }
  | { type: "close" }
  | { type: "text"; text: string }
  | Code;

type CallState = "pending" | "running" | "done" | "failed";
type Entry = {
  key: number;
  time: number;
  kind: "user" | "text" | "thinking" | "compaction" | "notice" | "warning" | "error" | "tool";
  line: string;
  state?: CallState;
  ended?: number;
  failed?: boolean;
  marks: Mark[];
  images?: string[];
};
type Filter = { search: string; onlyFailed: boolean };
type EntryRange = Filter & { before?: number; from?: number; since?: Version };
type EntryWindow = { version: Version; entries: Entry[]; replacesFrom: number | null; hasMore: boolean };

type Call = { key: number; from: number; until: number | null; state: CallState; line: string };
type Lane = { agent: string; version: Version; replacesFrom: number; calls: Call[] };

type RunDetails = {
  status: Status;
  task: string;
  model: string;
  thinking: string;
  attempts: number;
  toolUses: number;
  contextTokens: number;
  usage: { input: number; output: number; cacheRead: number; cacheWrite: number };
  cost: number | null;
  error: string | null;
  notes: string[];
  result: Mark[];
};
type Details = {
  role: string;
  tools: string;
  directory: string;
  worktree: string | null;
  branch: string | null;
  work: { landed?: { into: string }; discarded?: { kept_as: string | null } } | null;
  verification: { passed: boolean; exitCode: number | null; rounds: number; output: string } | null;
  runs: RunDetails[];
};

type DiffFile = { path: string; note: string; lines: [number, number] | null };
type Diff = { files: DiffFile[]; shown: number; commits: string[]; lines: [string, number][]; code: Code };

type Action =
  | { type: "steer" | "followUp"; text: string }
  | { type: "stop"; run: number }
  | { type: "retry" }
  | { type: "answer"; dialog: string; choice: Choice };

type Server = { id: string; cwd: string; resume: string | null };
type Update =
  | { type: "servers"; servers: Server[] }
  | { type: "rows"; server: string; now: number; whole: boolean; rows: Row[] }
  | { type: "problem"; server: string; text: string }
  /** The page's own notice that its connection is broken. */
  | { type: "disconnected"; text: string };

type Exported = {
  cwd: string;
  now: number;
  rows: Row[];
  agents: Record<string, { details: Details; lane: Lane; entries: Entry[]; diffs: Diff[]; diffError?: string }>;
};

/** Where the page gets its data: from running servers, or from an export. */
interface Source {
  isLive: boolean;
  watch(onUpdate: (update: Update) => void): void;
  details(server: string, agent: string): Promise<Details>;
  transcript(server: string, agent: string, range: EntryRange): Promise<EntryWindow>;
  lanes(server: string, agents: [string, Version | null][]): Promise<Lane[]>;
  diff(server: string, agent: string, path: string): Promise<Diff>;
  highlight(code: Code): Promise<Runs>;
  /** Returns the agent to show next. `onDelay` is called while the action waits for a connection. */
  act(server: string, agent: string, action: Action, onDelay: () => void): Promise<string>;
}

type Session = Server & { rows: Map<string, Row>; isLoaded: boolean; isGone: boolean; problem: string };

type TabName = "transcript" | "events" | "details" | "diff";
/** `at` is an entry's key in a transcript, or a file's path in a diff. */
type Route = { session?: string; agent?: string; tab: TabName; at?: string };

/** What a part of the agent's panel works on. */
type Subject = { source: Source; server: string; agent: string };

interface Tab {
  element: HTMLElement;
  update(row: Row): void;
}

type Activity = "model" | "tool" | "setup" | "verify" | "queue" | "waiting";
type Span = { kind: Activity; from: number; until: number; call?: Call };
