// The address: `#/session/ID`, or `#/agent/ID/TAB/AT`.

/** @type {TabName[]} */
export const TAB_NAMES = ["transcript", "events", "details", "diff"];

/** @returns {Route} */
export function currentRoute() {
  const [, kind, id, name, at] = location.hash.split("/");
  const tab = TAB_NAMES.find((known) => known === name) ?? "transcript";
  if (kind !== "agent") return { session: id, tab };
  try {
    return { agent: id, tab, at: at && decodeURIComponent(at) };
  } catch {
    return { agent: id, tab };
  }
}

/**
 * @param {string} agent
 * @param {TabName} tab
 * @param {string | number} [at]
 */
export function agentAddress(agent, tab, at) {
  return `#/agent/${agent}/${tab}${at === undefined ? "" : `/${encodeURIComponent(at)}`}`;
}

/** @param {string} session */
export function sessionAddress(session) {
  return `#/session/${session}`;
}
