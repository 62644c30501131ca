/**
 * Blocks a tool call if an extension has asked about it and has got no answer.
 *
 * In RPC mode, Pi returns `undefined` for a dialog that it cannot show or that was dismissed. An approval gate that
 * blocks only on "no" would take that for a yes.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate } from "node:timers/promises";
import type {
  ExtensionContext,
  ExtensionUIContext,
  ExtensionUIDialogOptions,
  ToolCallEvent,
  ToolCallEventResult,
} from "@earendil-works/pi-coding-agent";
import type { Cause, Unanswered } from "../generated.ts";
import { interceptExtensions } from "../unofficial.ts";
import { ask, CHANNEL } from "./protocol.ts";

/** How long a gate has to return or to open another dialog. After that, it is taken to wait for keys that never come. */
const PATIENCE_MS = 3000;

const PI_TOOLS = new Set(["read", "bash", "powershell", "edit", "write", "grep", "find", "ls"]);

/** One extension's `tool_call` handlers, while they decide about one call. */
class Check {
  /** Set while the latest question has no answer. */
  cause: Cause | undefined;
  wasAnswered = false;
  openDialogs = 0;
  readonly stalled = Promise.withResolvers<undefined>();
  readonly extension: string;
  private timer: NodeJS.Timeout | undefined;

  constructor(extension: string) {
    this.extension = extension;
  }

  missAnswer(cause: Cause): void {
    this.cause = cause;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (this.cause && this.openDialogs === 0) this.stalled.resolve(undefined);
    }, PATIENCE_MS).unref();
  }
}

/** An extension's tool, while it runs. */
class Execution {
  readonly stopped = Promise.withResolvers<Cause>();
  readonly tool: string;

  constructor(tool: string) {
    this.tool = tool;
  }

  /** Never settles. The tool's next statement may be the action itself, whether the dialog returns or throws. */
  stop(cause: Cause): Promise<never> {
    this.stopped.resolve(cause);
    return new Promise(() => {});
  }
}

export class Gates {
  private readonly scope = new AsyncLocalStorage<Check | Execution>();
  private readonly running = new Set<Check | Execution>();
  /** The calls that a gate has let through with no answer. It may remember them as approved, and not ask again. */
  private readonly passedUnanswered = new Map<string, Cause>();
  private readonly watched = new WeakSet<ExtensionUIContext>();
  private ui: ExtensionUIContext | undefined;
  private hasScreen = true;

  constructor() {
    interceptExtensions({
      ui: (ui) => this.watch(ui),
      toolCall: (extension, event, handle) => this.check(extension, event, handle),
      execute: (extension, tool, signal, run) => this.execute(extension, tool, signal, run),
    });
  }

  /** Throws if the hooks are not in place, because a gate could then be passed without a word. */
  setUp(ctx: ExtensionContext, hasScreen: boolean): void {
    if (!this.watched.has(ctx.ui)) {
      throw new Error(
        "With this version of Pi, an extension's approval dialog could be skipped. Update pi-agents-tui, or go back to your previous Pi.",
      );
    }
    this.ui = ctx.ui;
    this.hasScreen = hasScreen;
  }

  /** A timer or a queue can outlast the call that started it, so a scope counts only while it runs. */
  private current(): Check | Execution | undefined {
    const scope = this.scope.getStore();
    return scope && this.running.has(scope) ? scope : undefined;
  }

  private checks(): Check[] {
    return [...this.running].filter((scope) => scope instanceof Check);
  }

  /** The checks that a question may be about. A gate can serve several calls from one queue or with one dialog. */
  private concerned(scope: Check | undefined): Check[] {
    return this.checks().filter((check) => !scope || check.extension === scope.extension);
  }

  private watch(ui: ExtensionUIContext): void {
    const { select, confirm, input, editor, onTerminalInput } = ui;
    this.watched.add(ui);
    if (this.ui) this.ui = ui;
    ui.custom = <T>(): Promise<T> => this.custom() as Promise<T>;
    ui.select = (title, choices, options) => this.dialog(() => select(title, choices, options), options);
    ui.confirm = (title, message, options) => this.dialog(() => confirm(title, message, options), options);
    ui.editor = (title, prefill) => this.dialog(() => editor(title, prefill));
    ui.input = (title, placeholder, options) => {
      const open = (): Promise<string | undefined> => input(title, placeholder, options);
      return title === CHANNEL ? open() : this.dialog(open, options);
    };
    ui.onTerminalInput = (listener) => {
      const scope = this.current();
      if (scope instanceof Check) scope.missAnswer("keys");
      return onTerminalInput(listener);
    };
  }

  /** A check gets `undefined`, as from Pi, so that it can fall back to a dialog that we can show. */
  private async custom(): Promise<undefined> {
    const scope = this.current();
    if (scope instanceof Execution) return scope.stop("custom");
    const earlier = this.checks();
    // Meanwhile, the checks that wait for nothing end.
    await setImmediate();
    for (const check of this.concerned(scope)) {
      if (scope || earlier.includes(check)) check.missAnswer("custom");
    }
    return undefined;
  }

  private async dialog<T>(open: () => Promise<T>, options?: ExtensionUIDialogOptions): Promise<T> {
    const scope = this.current();
    const checks = scope instanceof Execution ? [] : this.concerned(scope);
    let hasExpired = false;
    const expire = (): void => {
      hasExpired = true;
    };
    const timer = options?.timeout ? setTimeout(expire, options.timeout) : undefined;
    for (const check of checks) check.openDialogs++;
    const answer = await open();
    for (const check of checks) check.openDialogs--;
    clearTimeout(timer);
    // The extension has closed the dialog itself, and has its own rule for that.
    if (hasExpired || options?.signal?.aborted) return answer;

    if (scope instanceof Execution) {
      const mayBeGate = PI_TOOLS.has(scope.tool) && answer === undefined;
      return mayBeGate && !this.hasScreen ? scope.stop("noScreen") : answer;
    }
    const asker = scope ?? (checks.length === 1 ? checks[0] : undefined);
    if (!this.hasScreen) {
      for (const check of this.concerned(scope)) check.missAnswer("noScreen");
    } else if (answer === undefined) {
      // After an answer, a further dialog is optional, such as one for a comment.
      for (const check of asker ? [asker] : checks) if (!check.wasAnswered) check.missAnswer("dismissed");
    } else if (asker) {
      asker.cause = undefined;
      asker.wasAnswered = true;
    }
    return answer;
  }

  private async check(
    extension: string,
    event: ToolCallEvent,
    handle: () => Promise<ToolCallEventResult | undefined>,
  ): Promise<ToolCallEventResult | undefined> {
    const check = new Check(extension);
    const call = (): string => JSON.stringify([extension, event.toolName, event.input]);
    if (this.passedUnanswered.size > 0) check.cause = this.passedUnanswered.get(call());
    this.running.add(check);
    let result: ToolCallEventResult | undefined;
    try {
      result = await Promise.race([this.scope.run(check, handle), check.stalled.promise]);
    } catch (error) {
      // A gate that reads a field of the missing answer throws, and its error would not name the cause.
      if (check.cause !== "custom") throw error;
    } finally {
      this.running.delete(check);
    }
    const { cause } = check;
    if (!cause) {
      if (this.passedUnanswered.size > 0) this.passedUnanswered.delete(call());
      return result;
    }
    if (!result?.block) this.passedUnanswered.set(call(), cause);
    else if (cause !== "custom") return result;
    const reason = await this.explain({ extension, tool: event.toolName, cause });
    const own = result?.reason ? `\nThe extension's own reason: ${result.reason}` : "";
    return { ...result, block: true, reason: reason + own };
  }

  private async execute<T>(
    extension: string,
    tool: string,
    signal: AbortSignal | undefined,
    run: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const execution = new Execution(tool);
    const abort = new AbortController();
    const failure = async (): Promise<never> => {
      const cause = await execution.stopped.promise;
      const reason = await this.explain({ extension, tool, cause });
      queueMicrotask(() => abort.abort());
      throw new Error(reason);
    };
    this.running.add(execution);
    try {
      const either = signal ? AbortSignal.any([signal, abort.signal]) : abort.signal;
      return await Promise.race([this.scope.run(execution, run, either), failure()]);
    } finally {
      this.running.delete(execution);
    }
  }

  private async explain(unanswered: Unanswered): Promise<string> {
    const reason = this.ui && (await ask({ ui: this.ui }, "unanswered", unanswered));
    return reason ?? "The call was interrupted.";
  }
}
