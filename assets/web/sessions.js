// What the page knows of the servers and their agents.

export class Sessions {
  /** @type {Map<string, Session>} */
  all = new Map();
  /** Why there is no connection. It is empty while there is one. */
  disconnected = "";
  hasConnected = false;
  /** The servers' clock, which differs from ours if they are on another machine. */
  #clock = { theirs: Date.now(), ours: performance.now() };

  /** @param {boolean} isLive */
  constructor(isLive) {
    this.isLive = isLive;
  }

  now() {
    return this.#clock.theirs + (this.isLive ? performance.now() - this.#clock.ours : 0);
  }

  /** @param {Update} update */
  apply(update) {
    this.disconnected = update.type === "disconnected" ? update.text : "";
    if (update.type === "disconnected") return;
    if (update.type === "servers") return this.#setServers(update.servers);
    const session = this.all.get(update.server);
    if (!session) return;
    session.problem = update.type === "problem" ? update.text : "";
    if (update.type === "problem") return;
    this.#clock = { theirs: update.now, ours: performance.now() };
    if (update.whole) session.rows.clear();
    for (const row of update.rows) session.rows.set(row.id, row);
    session.isLoaded = true;
    this.#forgetResumed(session);
  }

  /** @param {Server[]} servers */
  #setServers(servers) {
    this.hasConnected = true;
    for (const session of this.all.values()) {
      if (session.isGone || servers.some(({ id }) => id === session.id)) continue;
      session.isGone = true;
      if (session.rows.size === 0) this.all.delete(session.id);
      for (const row of session.rows.values()) interrupt(row, this.now());
    }
    for (const server of servers) {
      const known = this.all.get(server.id) ?? { rows: new Map(), isLoaded: false, problem: "" };
      this.all.set(server.id, { ...known, ...server, isGone: false });
    }
  }

  /**
   * Drops a server that has gone once another has its conversation.
   * @param {Session} current
   */
  #forgetResumed(current) {
    for (const { id, isGone, rows } of this.all.values()) {
      if (isGone && current.rows.has(rows.keys().next().value ?? "")) this.all.delete(id);
    }
  }

  /**
   * The session that the address names. Without one, the first that needs the user, or has agents.
   * @param {Route} route
   */
  choose({ session, agent }) {
    const all = [...this.all.values()].sort((a, b) => Number(a.isGone) - Number(b.isGone));
    return (
      all.find(({ id, rows }) => id === session || rows.has(agent ?? "")) ??
      all.find((session) => countWaiting(session) > 0) ??
      all.find(({ rows }) => rows.size > 0) ??
      all[0]
    );
  }
}

/**
 * An agent does not outlive its server.
 * @param {Row} row
 * @param {number} now
 */
function interrupt(row, now) {
  if (!isActive(row)) return;
  Object.assign(row, { status: "stopped", state: "stopped", line: "Its server has gone.", dialog: undefined });
  for (const run of row.runs) run.ended ??= now;
}

/** @param {Row} row */
export function isActive(row) {
  return row.status === "running" || row.status === "queued";
}

/** @param {Session} session */
export function countWaiting(session) {
  return [...session.rows.values()].filter((row) => row.state === "needs you").length;
}
