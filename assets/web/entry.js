// One entry of a transcript: in full, or as a line in the list of events.

import { h } from "./dom.js";
import { dateAndTime, duration, stateSign, timeOfDay } from "./format.js";
import { renderMarks } from "./marks.js";
import { agentAddress } from "./route.js";

/** @type {Record<Entry["kind"], string>} */
const KIND_NAMES = {
  user: "Message",
  text: "Answer",
  thinking: "Thinking",
  compaction: "Compaction",
  notice: "Notice",
  warning: "Warning",
  error: "Error",
  tool: "Tool",
};

/** @param {Entry} entry */
function entryTime({ time }) {
  return h("time", { title: dateAndTime(time) }, time ? timeOfDay(time) : "");
}

/** @param {Entry} entry */
function callTime({ time, ended }) {
  return h("span", "took", ended && time ? duration(ended - time) : "");
}

/**
 * @param {Entry} entry
 * @param {Subject} subject
 */
export function eventLine(entry, { agent }) {
  const link = { className: `event ${entry.kind}`, href: agentAddress(agent, "transcript", entry.key) };
  const line = h("span", "line", entry.state && stateSign(entry.state), entry.line);
  return h("a", link, entryTime(entry), h("span", "kind", KIND_NAMES[entry.kind]), line, callTime(entry));
}

/** @param {Entry} entry */
function isOpenAtFirst({ state, line, marks, images }) {
  const isQuestion = line.startsWith("ask ");
  const hasDiff = marks.some((mark) => mark.type === "code" && mark.language === "diff");
  return state === "failed" || state === "running" || isQuestion || hasDiff || images !== undefined;
}

/**
 * @param {Entry} entry
 * @param {Subject} subject
 * @param {Map<number, boolean>} opened The entries that the user has opened or closed.
 * @param {boolean} isWanted Whether a search or a link has led to this entry.
 */
export function fullEntry(entry, { source }, opened, isWanted) {
  const { kind, state, key } = entry;
  const content = () => [
    renderMarks(entry.marks, source),
    ...(entry.images ?? []).map((src) => h("img", { src, alt: "An image that the tool returned" })),
  ];
  if (kind !== "tool" && kind !== "thinking" && kind !== "compaction") {
    const needsLabel = (kind === "warning" || kind === "error") && !entry.line.startsWith(KIND_NAMES[kind]);
    const label = needsLabel ? h("b", {}, `${KIND_NAMES[kind]}: `) : "";
    return h("article", `entry ${kind}`, entryTime(entry), h("div", "content", label, ...content()));
  }
  const line = h("span", "line", kind === "thinking" ? `Thinking: ${entry.line}` : entry.line);
  const summary = h("summary", {}, state && stateSign(state), line, callTime(entry));
  const open = opened.get(key) ?? (isWanted || isOpenAtFirst(entry));
  const details = h("details", { className: "content", open }, summary, ...(open ? content() : []));
  summary.onclick = () => opened.set(key, !details.open);
  details.ontoggle = () => details.childElementCount > 1 || details.append(...content());
  return h("article", `entry ${kind}`, entryTime(entry), details);
}
