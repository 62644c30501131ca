// What the user can do to an agent: write to it, answer its question, stop it or retry it.

import { fill, fillIfChanged, h, messageOf, onceButton, remember } from "./dom.js";
import { agentAddress } from "./route.js";
import { isActive } from "./sessions.js";

/**
 * A text box whose text outlasts updates, a change of agent and a reload.
 * @param {string} key
 * @param {string} ariaLabel
 * @param {(isAlternative: boolean) => void} submit
 */
function draftBox(key, ariaLabel, submit, prefill = "") {
  const box = h("textarea", { ariaLabel, rows: 1, value: sessionStorage.getItem(key) ?? prefill });
  box.oninput = () => remember(key, box.value);
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) submit(event.altKey);
  };
  return box;
}

/**
 * The actions that are on their way. They outlast the composer, which is replaced when another agent is selected.
 * @type {Set<string>}
 */
const unfinished = new Set();
/**
 * An agent's actions are sent one after the other.
 * @type {Map<string, Promise<unknown>>}
 */
const lastActions = new Map();
/** @type {Composer | undefined} */
let shown;

export class Composer {
  #question = h("div", { className: "question", role: "group", ariaLabel: "The agent's question" });
  #pending = h("div", "pending muted");
  #buttons = h("div", "buttons");
  #status = h("div", { className: "status", role: "alert" });
  #isActive = false;

  /** @param {Subject} subject */
  constructor(subject) {
    this.subject = subject;
    shown = this;
    this.draftKey = `message ${subject.agent}`;
    this.box = draftBox(this.draftKey, "Message", (isAlt) =>
      this.#send(this.#isActive && !isAlt ? "steer" : "followUp"),
    );
    const line = h("div", "message", this.box, this.#buttons);
    this.element = h("div", { className: "composer", tabIndex: -1 }, this.#question, this.#pending, this.#status, line);
  }

  /** @param {Row} row */
  update(row) {
    const { dialog, pending = [], status } = row;
    this.#isActive = isActive(row);
    this.box.placeholder = this.#isActive ? "Steer with Enter, or follow up with Alt+Enter" : "Follow up with Enter";
    fillIfChanged(this.#question, dialog?.id ?? null, () => (dialog ? this.#form(dialog) : []));
    fillIfChanged(this.#pending, pending, () => pending.map((text) => h("div", {}, `Not read yet: ${text}`)));
    const run = row.runs.length;
    const canRetry = status === "failed" || status === "stopped";
    fillIfChanged(this.#buttons, [this.#isActive, canRetry, run], () => [
      this.#isActive && onceButton("Steer", () => this.#send("steer"), "primary"),
      onceButton("Follow up", () => this.#send("followUp"), this.#isActive ? "" : "primary"),
      this.#isActive && onceButton("Stop", () => this.#act({ type: "stop", run })),
      canRetry && onceButton("Retry", () => this.#act({ type: "retry" })),
    ]);
  }

  /** @param {Dialog} dialog */
  #form({ id, title, form }) {
    const key = `answer ${this.subject.agent} ${id}`;
    /** @param {Choice} choice */
    const answer = async (choice) => {
      if (!(await this.#act({ type: "answer", dialog: id, choice }))) return;
      sessionStorage.removeItem(key);
      const focused = document.activeElement;
      if (focused === document.body || box === focused) this.element.focus({ preventScroll: true });
    };
    const box = draftBox(key, "Answer", () => answer({ value: box.value }), "prefill" in form ? form.prefill : "");
    box.placeholder = "placeholder" in form ? form.placeholder : "Your answer";
    const takesText = form.type !== "confirm" && form.type !== "select";
    const options = "options" in form ? form.options : [];
    const buttons = [
      ...options.map((value) => onceButton(value, () => answer({ value }))),
      form.type === "confirm" && onceButton("Yes", () => answer({ confirmed: true })),
      form.type === "confirm"
        ? onceButton("No", () => answer({ confirmed: false }))
        : onceButton(form.type === "question" ? "Let it decide" : "Decline", () => answer("declined")),
    ];
    const submit = onceButton("Answer", () => answer({ value: box.value }), "primary");
    return [
      h("div", { className: "asked", tabIndex: 0 }, h("b", {}, title), "message" in form && h("div", {}, form.message)),
      h("div", "buttons", ...buttons),
      takesText && h("div", "message", box, submit),
    ];
  }

  /** @param {"steer" | "followUp"} type */
  async #send(type) {
    const text = this.box.value;
    if (!text.trim()) return this.box.focus();
    if (!(await this.#act({ type, text }))) return;
    // The user may have gone on typing.
    const { box } = this.#current();
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    if (box.value) remember(this.draftKey, box.value);
    else sessionStorage.removeItem(this.draftKey);
  }

  /** The user may have left this agent and come back, and so have a newer composer. */
  #current() {
    return shown?.subject.agent === this.subject.agent ? shown : this;
  }

  /**
   * Returns whether the action was applied. An action that is on its way is not sent a second time.
   * @param {Action} action
   */
  async #act(action) {
    const { source, server, agent } = this.subject;
    const key = JSON.stringify([agent, action]);
    if (unfinished.has(key)) return false;
    unfinished.add(key);
    this.element.ariaBusy = "true";
    /** @param {string[]} texts */
    const say = (...texts) => fill(this.#current().#status, texts);
    const send = () => source.act(server, agent, action, () => say("This will be sent once the connection is back."));
    const sent = lastActions.get(agent)?.then(send, send) ?? send();
    lastActions.set(agent, sent);
    try {
      const next = await sent;
      say();
      if (next !== agent && this.#current().element.isConnected) location.hash = agentAddress(next, "transcript");
      return true;
    } catch (error) {
      say(messageOf(error));
      return false;
    } finally {
      unfinished.delete(key);
      this.element.ariaBusy = "false";
    }
  }
}
