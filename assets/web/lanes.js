// Loads the tool calls of the agents on screen.

import { oneAtATime } from "./dom.js";

const MAX_KEPT_LANES = 200;
/** Few enough that a long transcript does not hold up many others. */
const LANES_PER_QUERY = 20;

export class Lanes {
  /** @type {Map<string, { asked: string, version: Version, calls: Call[] }>} */
  #known = new Map();
  /** @type {Row[]} */
  #wanted = [];

  /**
   * @param {Source} source
   * @param {string} server
   * @param {() => void} onLoad
   */
  constructor(source, server, onLoad) {
    this.load = oneAtATime(async () => {
      const stale = this.#wanted.filter((row) => this.#known.get(row.id)?.asked !== JSON.stringify(row.version));
      const rows = stale.slice(0, LANES_PER_QUERY);
      if (rows.length === 0) return;
      /** @type {[string, Version | null][]} */
      const agents = rows.map(({ id }) => [id, this.#known.get(id)?.version ?? null]);
      // After a failure the next update asks again.
      const lanes = await source.lanes(server, agents).catch(() => []);
      for (const lane of lanes) this.#merge(lane, rows.find(({ id }) => id === lane.agent)?.version);
      if (lanes.length > 0) onLoad();
    });
  }

  /**
   * @param {Lane} lane
   * @param {Version} [asked]
   */
  #merge({ agent, version, replacesFrom, calls }, asked) {
    const kept = this.callsOf(agent).filter(({ key }) => key < replacesFrom);
    this.#known.delete(agent);
    this.#known.set(agent, { asked: JSON.stringify(asked), version, calls: kept.concat(calls) });
    if (this.#known.size > MAX_KEPT_LANES) this.#known.delete(this.#known.keys().next().value ?? "");
  }

  /** @param {Row[]} rows */
  want(rows) {
    this.#wanted = rows.slice(0, MAX_KEPT_LANES / 2);
    this.load();
  }

  /** @param {string} agent */
  callsOf(agent) {
    return this.#known.get(agent)?.calls ?? [];
  }
}
