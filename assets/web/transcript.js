// The tabs for the transcript and the events. They hold a limited part of it, and load more as the user scrolls.

import { fill, h, messageOf, oneAtATime } from "./dom.js";
import { eventLine, fullEntry } from "./entry.js";
import { markMatches } from "./marks.js";

const MAX_SHOWN_ENTRIES = 360;
const NEAR_EDGE_PIXELS = 40;
const SEARCH_DELAY_MILLIS = 150;

/** @typedef {"end" | "earlier" | "later" | "changes" | number} Load A number is the key to begin at. */

/** @implements {Tab} */
export class TranscriptTab {
  #list = h("div", "entries");
  #note = h("p", { className: "note", role: "status" });
  #earlier = h("button", { className: "more", hidden: true, onclick: () => this.#request("earlier") }, "Show earlier");
  #later = h("button", { className: "more", hidden: true, onclick: () => this.#request("later") }, "Show later");
  #scroller = h("div", { className: "scroller", tabIndex: 0 }, this.#earlier, this.#list, this.#later, this.#note);
  /** @type {{ key: number, element: HTMLElement }[]} */
  #shown = [];
  /** @type {Map<number, boolean>} */
  #opened = new Map();
  /** @type {Version | undefined} */
  #version;
  #rowVersion = "";
  /** @type {Set<Load>} */
  #wanted = new Set();
  #isAtEnd = true;
  #lastTop = 0;

  /**
   * @param {Subject} subject
   * @param {Route} route
   * @param {Filter} filter The panel keeps it from one tab to the next.
   */
  constructor(subject, route, filter) {
    this.subject = subject;
    this.filter = filter;
    this.isBrief = route.tab === "events";
    const at = Number.parseInt(route.at ?? "", 10);
    if (at >= 0) Object.assign(filter, { search: "", onlyFailed: false });
    this.element = h("div", "tab", this.#filterBar(), this.#scroller);
    this.#scroller.onscroll = () => this.#scrolled();
    // Images load, and the message box grows, after the entries are in place.
    const keepEnd = new ResizeObserver(() => this.#isAtEnd && this.#scroller.scrollTo(0, this.#scroller.scrollHeight));
    for (const element of [this.#list, this.#scroller]) keepEnd.observe(element);
    this.#request(at >= 0 ? at : "end");
  }

  /** @param {Row} row */
  update(row) {
    const version = JSON.stringify(row.version);
    if (this.#rowVersion && version !== this.#rowVersion) this.#request("changes");
    this.#rowVersion = version;
  }

  #filterBar() {
    const { search: value, onlyFailed: checked } = this.filter;
    const search = h("input", { type: "search", value, placeholder: "Search (/)", ariaLabel: "Search the transcript" });
    const failed = h("input", { type: "checkbox", checked });
    let timer = 0;
    const apply = () => {
      Object.assign(this.filter, { search: search.value.trim(), onlyFailed: failed.checked });
      this.#request("end");
    };
    search.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(apply, SEARCH_DELAY_MILLIS);
    };
    failed.onchange = apply;
    const toEnd = h("button", { onclick: () => this.#request("end") }, "End");
    const toStart = h("button", { onclick: () => this.#request(0) }, "Start");
    return h("div", "toolbar filter", search, h("label", {}, failed, "Only failures"), toStart, toEnd);
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const isAtBottom = scrollHeight - scrollTop - clientHeight < NEAR_EDGE_PIXELS;
    // An image that loads moves the end away too, but only the user scrolls up.
    const isFollowing = this.#isAtEnd && scrollTop >= this.#lastTop;
    this.#isAtEnd = (isAtBottom || isFollowing) && this.#later.hidden === true;
    this.#lastTop = scrollTop;
    if (isAtBottom && !this.#later.hidden) this.#request("later");
    else if (scrollTop < NEAR_EDGE_PIXELS && !this.#earlier.hidden) this.#request("earlier");
  }

  /** @param {Load} load */
  #request(load) {
    if (load === "end" || typeof load === "number") this.#wanted.clear();
    this.#wanted.add(load);
    this.#loadWanted();
  }

  #loadWanted = oneAtATime(async () => {
    for (const load of this.#wanted) {
      this.#wanted.delete(load);
      await this.#load(load).catch((error) => fill(this.#note, [messageOf(error)]));
    }
  });

  /** @param {Load} load */
  async #load(load) {
    const [first, last] = [this.#shown[0]?.key, this.#shown.at(-1)?.key];
    /** @type {EntryRange} */
    const range = { ...this.filter };
    if (load === "changes" && !this.#later.hidden) return;
    if (load === "changes") range.since = this.#version;
    else if (load === "earlier") range.before = first;
    else if (load === "later") range.from = (last ?? 0) + 1;
    else if (load !== "end") range.from = load;
    const { source, server, agent } = this.subject;
    const window = await source.transcript(server, agent, range);
    const isRenumbered = this.#version && this.#version.generation !== window.version.generation;
    if (isRenumbered && (load === "earlier" || load === "later")) return this.#request("end");
    if (isRenumbered) this.#opened.clear();
    const isWholeEnd = load === "changes" && window.replacesFrom === null;
    if (isWholeEnd && !isRenumbered && !this.#isAtEnd && this.#shown.length > 0) {
      // More has changed than fits in one answer, and the user is reading earlier entries.
      this.#later.hidden = false;
      return;
    }
    this.#show(window, isWholeEnd ? "end" : load);
    const isFiltered = range.search || range.onlyFailed;
    fill(this.#note, [this.#shown.length === 0 && (isFiltered ? "Nothing matches." : "There is nothing yet.")]);
    markMatches(this.#list, range.search);
  }

  /**
   * @param {EntryWindow} window
   * @param {Load} load
   */
  #show({ entries, version, replacesFrom, hasMore }, load) {
    const added = entries.map((entry) => ({ key: entry.key, element: this.#render(entry, load) }));
    const elements = added.map(({ element }) => element);
    const anchor = this.#shown.find(({ element }) => element.offsetTop >= this.#scroller.scrollTop)?.element;
    const anchorTop = anchor?.offsetTop ?? 0;
    if (load === "earlier") {
      this.#shown.unshift(...added);
      this.#list.prepend(...elements);
      this.#earlier.hidden = !hasMore;
      if (this.#remove((_, index) => index >= MAX_SHOWN_ENTRIES)) this.#later.hidden = false;
    } else {
      const keptBelow = load === "later" ? Infinity : load === "changes" ? (replacesFrom ?? 0) : 0;
      this.#remove((key) => key >= keptBelow);
      this.#shown.push(...added);
      this.#list.append(...elements);
      if (load !== "later") this.#version = version;
      if (load === "end" || typeof load === "number") this.#earlier.hidden = load === "end" ? !hasMore : load === 0;
      this.#later.hidden = load === "end" || !hasMore;
      if (load === "later" && !hasMore) this.#request("changes");
      this.#trimAfterGrowing(load);
    }
    if (anchor?.isConnected) this.#scroller.scrollTop += anchor.offsetTop - anchorTop;
    if (load !== "changes") this.#isAtEnd = load === "end";
    if (this.#isAtEnd) this.#scroller.scrollTo(0, this.#scroller.scrollHeight);
    if (typeof load === "number") this.#scroller.scrollTo(0, 0);
    this.#lastTop = this.#scroller.scrollTop;
  }

  /**
   * Drops entries at the end that the user is not reading.
   * @param {Load} load
   */
  #trimAfterGrowing(load) {
    const excess = this.#shown.length - MAX_SHOWN_ENTRIES;
    if (excess <= 0) return;
    const keepsEnd = this.#isAtEnd || load === "later";
    this.#remove((_, index) => (keepsEnd ? index < excess : index >= MAX_SHOWN_ENTRIES));
    (keepsEnd ? this.#earlier : this.#later).hidden = false;
  }

  /**
   * Returns whether any entry was removed.
   * @param {(key: number, index: number) => boolean} isUnwanted
   */
  #remove(isUnwanted) {
    const before = this.#shown;
    this.#shown = before.filter(({ key }, index) => !isUnwanted(key, index));
    for (const item of before) if (!this.#shown.includes(item)) item.element.remove();
    return this.#shown.length < before.length;
  }

  /**
   * @param {Entry} entry
   * @param {Load} load
   */
  #render(entry, load) {
    if (this.isBrief) return eventLine(entry, this.subject);
    const isTarget = load !== 0 && entry.key === load;
    if (isTarget) this.#opened.set(entry.key, true);
    const element = fullEntry(entry, this.subject, this.#opened, this.filter.search !== "");
    element.classList.toggle("target", isTarget);
    return element;
  }
}
