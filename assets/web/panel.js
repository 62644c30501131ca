// The panel of the selected agent: where its time went, its tabs, and its message box.

import { Composer } from "./composer.js";
import { detailsTab } from "./details.js";
import { diffTab } from "./diff.js";
import { fillIfChanged, h } from "./dom.js";
import { dollars, duration, stateBadge } from "./format.js";
import { agentAddress, sessionAddress, TAB_NAMES } from "./route.js";
import { timeByActivity } from "./spans.js";
import { TranscriptTab } from "./transcript.js";

export class Panel {
  #title = h("h2");
  #times = h("div", "legend times");
  /** @type {Tab} */
  #tab = { element: h("div"), update() {} };
  #tabAddress = "";
  /** @type {Filter} */
  #filter = { search: "", onlyFailed: false };

  /**
   * @param {Subject} subject
   * @param {() => void} zoomToAgent
   */
  constructor(subject, zoomToAgent) {
    this.subject = subject;
    this.composer = subject.source.isLive ? new Composer(subject) : undefined;
    this.links = TAB_NAMES.map((name, index) => {
      const label = name.charAt(0).toUpperCase() + name.slice(1);
      return h("a", { href: agentAddress(subject.agent, name), title: `${label} (${index + 1})` }, label);
    });
    const zoom = h("button", { className: "wide-only", title: "Zoom to this agent (z)", onclick: zoomToAgent }, "Zoom");
    const close = h("a", { className: "close", href: sessionAddress(subject.server), title: "Close (Esc)" }, "Close");
    const header = h("div", "toolbar", this.#title, this.#times, zoom, close);
    const tabs = h("nav", { className: "tabs", ariaLabel: "Views of the agent" }, ...this.links);
    const parts = [header, tabs, this.#tab.element, this.composer?.element];
    this.element = h("section", { className: "panel", ariaLabel: "The selected agent" }, ...parts);
  }

  /**
   * @param {Row} row
   * @param {Span[]} spans
   * @param {Route} route
   */
  update(row, spans, route) {
    const cost = row.cost === null ? "cost unknown" : dollars(row.cost);
    fillIfChanged(this.#title, [row.name, row.state, cost], () => [
      h("span", "name", row.name),
      stateBadge(row.state),
      h("span", "muted", cost),
    ]);
    const times = timeByActivity(spans).map(({ kind, label, time }) => [kind, `${label} ${duration(time)}`]);
    fillIfChanged(this.#times, times, () => times.map(([kind, text]) => h("span", "key", h("i", `bar ${kind}`), text)));
    const address = agentAddress(row.id, route.tab, route.at);
    if (address !== this.#tabAddress) this.#open(route);
    // An entry's key is good only for now: after a restart it would name another entry.
    this.#tabAddress = route.tab === "diff" ? address : agentAddress(row.id, route.tab);
    if (this.#tabAddress !== address) history.replaceState(null, "", this.#tabAddress);
    this.#tab.update(row);
    this.composer?.update(row);
  }

  /** Reads the open tab again at the next update. */
  refresh() {
    this.#tabAddress = "";
  }

  /** @param {Route} route */
  #open(route) {
    const old = this.#tab.element;
    if (route.tab === "details") this.#tab = detailsTab(this.subject);
    else if (route.tab === "diff") this.#tab = diffTab(this.subject, route);
    else this.#tab = new TranscriptTab(this.subject, route, this.#filter);
    old.replaceWith(this.#tab.element);
    for (const [index, link] of this.links.entries()) link.ariaCurrent = String(TAB_NAMES[index] === route.tab);
  }
}
