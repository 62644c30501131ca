// How an agent's time divides into the model's, tools, setup, verify, the queue and waits for an answer.

/** Where spans overlap, the time belongs to the kind that is later in this list. @type {[Activity, string][]} */
export const ACTIVITIES = [
  ["model", "model"],
  ["queue", "queued"],
  ["tool", "tools"],
  ["setup", "setup"],
  ["verify", "verify"],
  ["waiting", "waiting for an answer"],
];

/**
 * @param {Row} row
 * @param {Call[]} calls
 * @param {number} now
 * @returns {Span[]} In the order of `ACTIVITIES`, so later ones are drawn on top.
 */
export function spansOf(row, calls, now) {
  /** @type {Span[]} */
  const spans = [];
  for (const run of row.runs) {
    const end = run.ended ?? now;
    spans.push({ kind: "queue", from: run.queued, until: run.started ?? end });
    spans.push({ kind: "model", from: run.started ?? end, until: end });
    for (const [kind, from, until] of run.spans) spans.push({ kind, from, until: until ?? end });
  }
  for (const call of calls) {
    // A fork's transcript begins with its parent's calls.
    const run = row.runs.findLast((run) => run.queued <= call.from);
    const until = call.until ?? (call.state === "running" ? (run?.ended ?? now) : call.from);
    if (run) spans.push({ kind: "tool", from: call.from, until, call });
  }
  const kept = spans.filter((span) => span.call || span.until > span.from);
  return ACTIVITIES.flatMap(([kind]) => kept.filter((span) => span.kind === kind));
}

/**
 * Sorts the periods, and joins those that overlap.
 * @param {{ from: number, until: number }[]} periods
 */
export function joinPeriods(periods) {
  /** @type {{ from: number, until: number }[]} */
  const joined = [];
  for (const { from, until } of periods.toSorted((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    if (last && from <= last.until) last.until = Math.max(last.until, until);
    else joined.push({ from, until });
  }
  return joined;
}

/**
 * The time of each activity that has any. Each moment counts once.
 * @param {Span[]} spans
 */
export function timeByActivity(spans) {
  let counted = 0;
  const times = ACTIVITIES.toReversed().map(([kind, label], index, all) => {
    const kinds = all.slice(0, index + 1).map(([kind]) => kind);
    const periods = joinPeriods(spans.filter((span) => kinds.includes(span.kind)));
    const time = periods.reduce((sum, { from, until }) => sum + until - from, 0) - counted;
    counted += time;
    return { kind, label, time };
  });
  return times.reverse().filter(({ time }) => time >= 1);
}

/**
 * @param {Row} row
 * @param {number} now
 */
export function runningTime(row, now) {
  return row.runs.reduce((sum, { started, ended }) => sum + (started ? (ended ?? now) - started : 0), 0);
}
