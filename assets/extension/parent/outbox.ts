/**
 * Puts background results into the conversation, exactly once.
 *
 * The server keeps a result until its id is in this session, so whatever drops a message on the way
 * (Esc, a compaction, a crash) only delays it. Pi's own queue is never used: Esc empties it.
 */

import { existsSync } from "node:fs";
import type {
  BoundaryResult,
  BoundaryState,
  CustomMessageEntryDraft,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import type { ResultBatch, ResultMessage, RunUsage } from "./protocol.ts";

const ABORT_TO_COMPACTION = 250;
const RETRY_WHILE_BUSY = 250;

export const REPORT = "pi-agents/report";

/** Stored in the details of a message or tool result that carries results. */
export interface Receipt {
  agentDeliveries?: string[];
}

function receiptsIn(entry: SessionEntry): string[] {
  const carrier = entry.type === "message" ? entry.message : entry;
  return ("details" in carrier && (carrier.details as Receipt | undefined)?.agentDeliveries) || [];
}

function message(result: ResultMessage): Omit<CustomMessageEntryDraft, "type"> {
  const details = { report: result.report, agentDeliveries: [result.id] };
  return { customType: REPORT, content: result.text, display: true, details };
}

export class Outbox {
  private readonly pi: ExtensionAPI;
  private readonly server: Link;
  private ctx: ExtensionContext | undefined;
  /** Whether the server may hold something, or need to hear of something that has arrived. */
  private due = false;
  /** After Esc or a resume, results do not wake the model until the user's next prompt. */
  private muted = true;
  private mutedAt = 0;
  private retry: NodeJS.Timeout | undefined;
  /** The result that is to start a run. Pi holds it back while any extension is busy with `agent_settled`. */
  private waking: string | undefined;
  private scanned = 0;
  private readonly arrived = new Set<string>();
  private unreported: string[] = [];
  private readonly billed = new Set<string | undefined>();
  /** The scripts' calls: the parent of each, and the results that each outermost call has taken. */
  private readonly parents = new Map<string, string>();
  private readonly taken = new Map<string, string[]>();

  constructor(pi: ExtensionAPI, server: Link) {
    this.pi = pi;
    this.server = server;
    pi.on("before_agent_start", (event) => {
      if (event.messageType === "user") this.muted = false;
      else if (event.message.customType === REPORT) this.waking = undefined;
    });
    pi.on("tool_execution_start", ({ toolCallId, parentToolCallId }) => {
      if (parentToolCallId) this.parents.set(toolCallId, parentToolCallId);
    });
    pi.on("tool_result", (event) => {
      const agentDeliveries = this.taken.get(event.toolCallId);
      if (agentDeliveries && !event.isError) return { details: { ...(event.details as object), agentDeliveries } };
    });
    pi.on("turn_end", (event) => {
      this.parents.clear();
      this.taken.clear();
      return this.atBoundary(event, event.toolResults.length > 0);
    });
    pi.on("agent_before_settle", async (event) => {
      if (this.isOneShot() && event.outcome === "completed") await server.ask("waitForAgents", {}).catch(() => {});
      return this.atBoundary(event, false);
    });
    pi.on("agent_settled", (event) => {
      if (event.aborted && !this.muted) [this.muted, this.mutedAt] = [true, Date.now()];
      this.soon();
    });
    pi.on("session_compact", () => this.soon());
    // `/compact` aborts the turn as Esc does, but it does not mean "stop".
    pi.on("session_before_compact", ({ reason }) => {
      if (reason === "manual" && Date.now() - this.mutedAt < ABORT_TO_COMPACTION) this.muted = false;
    });
    pi.on("session_tree", () => this.soon());
  }

  /** `ask` opens the conversation on the server, telling it which results the session already has. */
  async open(ctx: ExtensionContext, muted: boolean, ask: (delivered: string[]) => Promise<ResultBatch>): Promise<void> {
    this.ctx = ctx;
    this.muted = muted;
    const batch = await ask(this.newlyArrived(ctx));
    this.charge(batch.usages);
    if (batch.messages.length > 0) this.poke();
  }

  /** Gives whether results are muted, for the instance that a reload puts in this one's place. */
  close(): boolean {
    this.ctx = undefined;
    return this.muted;
  }

  poke(): void {
    this.due = true;
    this.soon();
  }

  isScripted(call: string): boolean {
    return this.parents.has(call);
  }

  /** What a call's own details must hold. A script's results count only if the whole script succeeds. */
  receipt(call: string, ids: string[]): Receipt {
    this.due = true;
    if (ids.length === 0) return {};
    let outermost = call;
    while (this.parents.has(outermost)) outermost = this.parents.get(outermost) ?? outermost;
    if (outermost === call) return { agentDeliveries: ids };
    this.taken.set(outermost, [...(this.taken.get(outermost) ?? []), ...ids]);
    return {};
  }

  /** Pi exits when it settles, and prints only the last message, so every result needs an answer first. */
  private isOneShot(): boolean {
    return this.ctx?.mode === "print" || this.ctx?.mode === "json";
  }

  /** The events that call this fire while Pi still counts as busy. */
  private soon(): void {
    if (this.due) setTimeout(() => void this.whenIdle(), 0);
  }

  private async whenIdle(): Promise<void> {
    clearTimeout(this.retry);
    if (!this.due || !this.ctx) return;
    if (!this.ctx.isIdle()) {
      // Not `session_compact_failed`: with any listener for it, a second `/compact` breaks Pi's Esc.
      this.retry = setTimeout(() => this.soon(), RETRY_WHILE_BUSY).unref();
      return;
    }
    const batch = await this.collect();
    const messages = this.missing(batch);
    if (messages.length === 0) return;
    if (!this.ctx?.isIdle()) return this.soon();
    const triggerTurn = batch.wake && !this.muted && !this.isOneShot() && !this.waking;
    if (triggerTurn) this.waking = messages.at(-1)?.id;
    for (const result of messages) {
      this.pi.sendMessage(message(result), { triggerTurn: triggerTurn && result === messages.at(-1) });
    }
    if (!triggerTurn && this.isStored()) this.soon();
  }

  private async atBoundary(event: BoundaryState, goesOn: boolean): Promise<BoundaryResult | undefined> {
    if (!this.due || event.outcome !== "completed") return undefined;
    const batch = await this.collect();
    const messages = this.missing(batch);
    if (messages.length === 0) return undefined;
    const drafts = messages.map((result) => ({ type: "custom_message" as const, ...message(result) }));
    return {
      entries: [...event.entries, ...drafts],
      continue: event.continue || ((batch.wake || this.isOneShot()) && !goesOn),
    };
  }

  private async collect(): Promise<ResultBatch> {
    const nothing: ResultBatch = { messages: [], wake: false, usages: [] };
    if (!this.ctx) return nothing;
    this.due = false;
    const batch = await this.server.ask("collect", { delivered: this.newlyArrived(this.ctx) }).catch(() => nothing);
    if (!this.ctx) return nothing;
    this.due ||= batch.messages.length > 0;
    this.scan(this.ctx);
    this.charge(batch.usages);
    return batch;
  }

  /** Nothing may be awaited between this and the sending: two answers can bring the same result. */
  private missing({ messages }: ResultBatch): ResultMessage[] {
    if (!this.ctx) return [];
    this.scan(this.ctx);
    return messages.filter(({ id }) => !this.arrived.has(id) && id !== this.waking);
  }

  private scan(ctx: ExtensionContext): void {
    const entries = ctx.sessionManager.getEntries();
    for (const entry of entries.slice(this.scanned)) {
      if (entry.type === "usage") this.billed.add(entry.note);
      for (const id of receiptsIn(entry)) {
        this.arrived.add(id);
        this.unreported.push(id);
      }
    }
    this.scanned = entries.length;
  }

  /** Pi writes nothing before the first message of the user or the model. */
  private isStored(): boolean {
    const file = this.ctx?.sessionManager.getSessionFile();
    return file === undefined || existsSync(file);
  }

  private newlyArrived(ctx: ExtensionContext): string[] {
    this.scan(ctx);
    return this.isStored() ? this.unreported.splice(0) : [];
  }

  /** `appendUsage` does not deduplicate, so the note names the run. */
  private charge(usages: RunUsage[]): void {
    for (const { id, model, usage } of usages) {
      const note = `agent run ${id}`;
      if (this.billed.has(note)) continue;
      this.billed.add(note);
      const totalTokens = usage.input + usage.output + usage.cacheRead + usage.cacheWrite;
      const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: usage.cost };
      const { provider } = model;
      // Pi has it from 1.8 on.
      this.pi.appendUsage?.({
        kind: "subagent",
        provider,
        model: model.id,
        usage: { ...usage, totalTokens, cost },
        note,
      });
    }
  }
}
