// The tab with an agent's changed files, and the lines of one of them.

import { fill, fillIfChanged, h, messageOf, oneAtATime } from "./dom.js";
import { count } from "./format.js";
import { colouredLines } from "./marks.js";
import { agentAddress } from "./route.js";

const MAX_LISTED_FILES = 500;
const LINES_PER_STEP = 3_000;

/**
 * @param {Diff} diff
 * @param {string} agent
 */
function fileList({ files, shown, commits, notes }, agent) {
  const first = Math.max(0, Math.min(shown - MAX_LISTED_FILES / 2, files.length - MAX_LISTED_FILES));
  const links = files.slice(first, first + MAX_LISTED_FILES).map(({ path, note, lines }, index) => {
    const link = { href: agentAddress(agent, "diff", path), ariaCurrent: String(first + index === shown) };
    const size = lines ? `+${lines[0]} −${lines[1]}` : "binary or large";
    return h("a", link, h("span", "path", path), h("span", "muted", [note, size].filter(Boolean).join(" ")));
  });
  return [
    ...notes.map((note) => h("p", "note", note)),
    ...links,
    files.length > links.length && h("p", "note", `${links.length} of ${count(files.length, "file")} are listed.`),
    commits.length > 0 && h("h3", {}, count(commits.length, "commit")),
    ...commits.map((commit) => h("p", "muted", commit)),
  ];
}

/**
 * @param {HTMLElement} element
 * @param {Diff} diff
 * @param {Runs} runs
 */
function drawLines(element, diff, runs, limit = LINES_PER_STEP) {
  /** @type {Record<string, string>} */
  const classes = { "+": "added", "-": "removed", "@": "hunk" };
  const pieces = colouredLines(diff.code.text, runs);
  const lines = diff.lines.slice(0, limit).map(([sign, number], index) => {
    const gutter = h("span", "gutter", sign === "@" ? "" : `${number} ${sign}`);
    return h("div", classes[sign] ?? "", gutter, h("span", "code", ...(pieces[index] ?? [])));
  });
  const onclick = () => drawLines(element, diff, runs, limit + LINES_PER_STEP);
  const note = diff.files.length === 0 ? "The agent has changed no files." : "This file has no lines to show.";
  const more = diff.lines.length > limit && h("button", { className: "more", onclick }, "Show more lines");
  fill(element, lines.length > 0 ? [...lines, more] : [h("p", "note", note)]);
}

/**
 * @param {Subject} subject
 * @param {Route} route
 * @returns {Tab}
 */
export function diffTab({ source, server, agent }, route) {
  const files = h("nav", { className: "files", ariaLabel: "Changed files" });
  const lines = h("div", { className: "lines scroller", tabIndex: 0 }, h("p", "note", "Reading the changes…"));
  let [asked, drawn] = ["", ""];
  const load = oneAtATime(async () => {
    try {
      const diff = await source.diff(server, agent, route.at ?? "");
      const isFirst = !files.hasChildNodes();
      fillIfChanged(files, [diff.files, diff.shown, diff.commits, diff.notes], () => fileList(diff, agent));
      const current = files.querySelector("[aria-current=true]");
      if (isFirst && route.at && current instanceof HTMLElement && document.activeElement === document.body) {
        current.focus();
      }
      const content = JSON.stringify([diff.lines, diff.code]);
      if (content === drawn) return;
      drawn = content;
      drawLines(lines, diff, []);
      drawLines(lines, diff, await source.highlight(diff.code));
    } catch (error) {
      drawn = "";
      fill(lines, [h("p", "note", messageOf(error))]);
    }
  });
  return {
    element: h("div", "tab diff", files, lines),
    update(row) {
      const state = JSON.stringify([row.state, row.changes, row.cost]);
      if (state !== asked) load();
      asked = state;
    },
  };
}
