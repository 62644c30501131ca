/** The page's own types. Those of the JSON that it receives are in `generated.d.ts`. Times are milliseconds since 1970. */

/** The length and the colour's name of each piece of code. */
type Runs = [number, string][];
/** An export has the colours already. */
type Code = Extract<Mark, { type: "code" }> & { runs?: Runs };

type Filter = Pick<EntryRange, "search" | "onlyFailed">;

/** `disconnected` is the page's own notice that its connection is broken. */
type Update = FeedUpdate | { type: "disconnected"; text: string };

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

type Activity = "model" | "tool" | SpanKind;
type Span = { kind: Activity; from: number; until: number; call?: Call };
