// The top of the page: the sessions, the tab's title, and what is wrong.

import { fillIfChanged, h } from "./dom.js";
import { dateAndTime, needYou } from "./format.js";
import { sessionAddress } from "./route.js";
import { countWaiting } from "./sessions.js";

/** @typedef {import("./sessions.js").Sessions} KnownSessions */

/** @param {Session} session */
function folderName({ cwd }) {
  return cwd.split("/").findLast(Boolean) ?? "/";
}

/**
 * Text between backticks is a command.
 * @param {KnownSessions} sessions
 * @param {Session | undefined} session
 * @param {Route} route
 */
function noticeFor(sessions, session, route) {
  if (sessions.disconnected) return sessions.disconnected;
  if (!sessions.hasConnected) return "";
  if (!session) return "No server is running. Run `pi-agents-tui` in a project, and its agents will appear here.";
  if (session.isGone) return `This server has gone.${session.resume ? ` To resume it, run \`${session.resume}\`` : ""}`;
  if (session.problem || !session.isLoaded) return session.problem;
  if (session.rows.size === 0)
    return "This session has no agents yet. Ask Pi to delegate, or run `pi-agents-tui agents start`.";
  const isUnknown = route.agent && !session.rows.has(route.agent);
  return isUnknown ? "No running server has the agent that this address names." : "";
}

export class Header {
  #links = h("nav", { className: "sessions", ariaLabel: "Sessions" });
  #notice = h("p", { className: "banner", role: "status" });

  /** @param {KnownSessions} sessions */
  constructor(sessions) {
    this.sessions = sessions;
    const keys = "j k: agents · 1–4: tabs · /: search · m: message · + − [ ] 0 z: zoom · Esc: back";
    this.hint = h("span", "muted wide-only", keys);
    const bar = h("div", "toolbar", h("h1", {}, "Agents"), this.#links, this.hint);
    this.element = h("header", {}, bar, this.#notice);
  }

  /** A hidden tab draws nothing, but its title is seen. */
  updateTitle() {
    const waiting = [...this.sessions.all.values()].reduce((sum, session) => sum + countWaiting(session), 0);
    document.title = waiting > 0 && this.sessions.isLive ? `${needYou(waiting)} · Agents` : "Agents";
  }

  /**
   * @param {Session | undefined} current
   * @param {Route} route
   */
  update(current, route) {
    const all = [...this.sessions.all.values()];
    const links = all.map((session) => {
      const isAmbiguous = all.some((other) => other !== session && folderName(other) === folderName(session));
      const waiting = countWaiting(session);
      return {
        name: `${folderName(session)}${isAmbiguous ? ` ${session.id}` : ""}`,
        note: session.isGone ? "gone" : waiting > 0 && needYou(waiting),
        link: { href: sessionAddress(session.id), title: session.cwd, ariaCurrent: String(session === current) },
      };
    });
    const exported = !this.sessions.isLive && `Exported on ${dateAndTime(this.sessions.now())}`;
    fillIfChanged(this.#links, [links, exported], () => [
      ...links.map(({ name, note, link }) => h("a", link, name, note && h("span", "count", note))),
      exported && h("span", "muted", exported),
    ]);
    const notice = noticeFor(this.sessions, current, route);
    fillIfChanged(this.#notice, notice, () =>
      notice.split("`").map((text, at) => (at % 2 ? h("code", {}, text) : text)),
    );
  }
}
