// What the user can do to an agent: write to it, answer its question, stop it or retry it.

import { fill, fillIfChanged, h, messageOf, onceButton } from "./dom.js";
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
  box.oninput = () => {
    try {
      sessionStorage.setItem(key, box.value);
    } catch {
      // Text that is too long for the storage stays in the box.
    }
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) submit(event.altKey);
  };
  return box;
}

export class Composer {
  #question = h("div", { className: "question", role: "group", ariaLabel: "The agent's question" });
  #pending = h("div", "pending muted");
  #buttons = h("div", "buttons");
  #status = h("div", { className: "status", role: "alert" });
  #isSending = false;
  #isActive = false;

  /** @param {Subject} subject */
  constructor(subject) {
    this.subject = subject;
    this.draftKey = `message ${subject.agent}`;
    this.box = draftBox(this.draftKey, "Message", (isAlt) =>
      this.#send(this.#isActive && !isAlt ? "steer" : "followUp"),
    );
    const line = h("div", "message", this.box, this.#buttons);
    this.element = h("div", "composer", this.#question, this.#pending, this.#status, line);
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
      if (await this.#act({ type: "answer", dialog: id, choice })) sessionStorage.removeItem(key);
    };
    const box = draftBox(key, "Answer", () => answer({ value: box.value }), "prefill" in form ? form.prefill : "");
    box.placeholder = "placeholder" in form ? form.placeholder : "Your answer";
    const takesText = form.type !== "confirm" && form.type !== "select";
    const options = "options" in form ? form.options : [];
    const buttons = [
      ...options.map((value) => onceButton(value, () => answer({ value }))),
      form.type === "confirm" && onceButton("Yes", () => answer({ confirmed: true }), "primary"),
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
    if (this.box.value.startsWith(text)) this.box.value = this.box.value.slice(text.length);
    if (this.box.value) sessionStorage.setItem(this.draftKey, this.box.value);
    else sessionStorage.removeItem(this.draftKey);
  }

  /**
   * Returns whether the action was applied.
   * @param {Action} action
   */
  async #act(action) {
    if (this.#isSending) return false;
    this.#isSending = true;
    this.element.ariaBusy = "true";
    const { source, server, agent } = this.subject;
    try {
      const onDelay = () => fill(this.#status, ["This will be sent once the connection is back."]);
      const next = await source.act(server, agent, action, onDelay);
      fill(this.#status, []);
      if (next !== agent && this.element.isConnected) location.hash = agentAddress(next, "transcript");
      return true;
    } catch (error) {
      fill(this.#status, [messageOf(error)]);
      return false;
    } finally {
      this.#isSending = false;
      this.element.ariaBusy = "false";
    }
  }
}
