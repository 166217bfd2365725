// The calls and events of a transaction, in the order in which they began.

import { button, checkbox, labelled, stepper } from "../base/controls.js";
import { arrange, box, code, facts, note, once, setText, span } from "../base/dom.js";
import { count, counted } from "../base/format.js";
import { callText, gasText, indented } from "./call_line.js";
import { hexDump } from "./hex.js";

/** @import { Call, EmittedEvent, Inspection } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { Labels } from "./labels.js" */

/** @typedef {Call | EmittedEvent} Line */

const AT_A_TIME = 200;

/** @type {(line: Line) => line is Call} */
const isCall = (line) => "call" in line;

/** @type {(calls: Call[], events: EmittedEvent[]) => Line[]} */
function interleaved(calls, events) {
  /** @type {Line[]} */
  const lines = [];
  let begun = 0;
  for (const event of events) {
    while (begun < Math.min(event.calls_before, calls.length)) lines.push(calls[begun++]);
    lines.push(event);
  }
  return lines.concat(calls.slice(begun));
}

export class CallTree {
  #body = box("tree");
  #more = button("More", () => this.#draw(this.#limit + AT_A_TIME));
  #limit = AT_A_TIME;
  #showsEvents = true;
  /** @type {Set<Line>} */
  #folded = new Set();
  #nodeOf = once((/** @type {Line} */ line) => this.#lineNode(line));

  /**
   * @param {Inspection} inspection
   * @param {Labels} labels
   */
  constructor({ calls, events, unlisted_calls }, labels) {
    this.labels = labels;
    this.lines = interleaved(calls, events);
    this.parents = new Set(this.lines.filter((line, at) => this.lines[at + 1]?.depth > line.depth && isCall(line)));
    const eventSwitch = checkbox("events", true, (isOn) => {
      this.#showsEvents = isOn;
      this.#draw();
    });
    this.node = box(
      "",
      events.length > 0 && box("actions", labelled(`show ${counted(events.length, "event")}`, eventSwitch)),
      box("scroller", this.#body),
      box("actions", this.#more),
      unlisted_calls > 0 && note(`${counted(unlisted_calls, "later call")} are not listed; their events are.`),
    );
    this.#draw();
  }

  /**
   * Brings a call into sight.
   * @param {Call} call
   */
  reveal(call) {
    this.#folded.clear();
    this.#draw(Math.max(this.#limit, this.#visible().indexOf(call) + 20));
    this.#body.querySelector(".chosen")?.classList.remove("chosen");
    this.#nodeOf(call).classList.add("chosen");
    this.#nodeOf(call).scrollIntoView({ block: "center" });
  }

  #visible() {
    let hiddenBelow = Infinity;
    return this.lines.filter((line) => {
      if (line.depth > hiddenBelow) return false;
      hiddenBelow = this.#folded.has(line) ? line.depth : Infinity;
      return this.#showsEvents || isCall(line);
    });
  }

  #draw(limit = this.#limit) {
    this.#limit = limit;
    const visible = this.#visible();
    const nodes = visible.slice(0, limit).map((line) => {
      const node = this.#nodeOf(line);
      node.querySelector(".fold")?.setAttribute("aria-expanded", String(!this.#folded.has(line)));
      return node;
    });
    arrange(this.#body, nodes);
    this.#more.hidden = visible.length <= limit;
    setText(this.#more, `More (${count(visible.length - limit)} left)`);
  }

  /** @param {Line} line */
  #lineNode(line) {
    const fold = stepper("▾", "Fold or unfold its calls", () => {
      if (!this.#folded.delete(line)) this.#folded.add(line);
      this.#draw();
    });
    fold.classList.add("fold");
    const head = isCall(line)
      ? [span("tag", line.opcode.toLowerCase()), callText(line, this.labels), gasText(line)]
      : [span("tag event", "event"), span("text", this.labels.text(line.text))];
    /** @type {HTMLElement | undefined} */
    let details;
    const expand = stepper("…", "Show or hide its data", () => {
      details ??= node.appendChild(Object.assign(facts(this.#details(line)), { hidden: true }));
      details.hidden = !details.hidden;
    });
    const first = box("line", this.parents.has(line) ? fold : span("leaf"), ...head, expand);
    const node = box(isCall(line) && !line.succeeded ? "failed" : "", indented(first, line.depth));
    return node;
  }

  /**
   * @param {Line} line
   * @returns {[string, Child][]}
   */
  #details(line) {
    if (!isCall(line)) {
      return [
        ["Event", code(line.text)],
        ["Topics", box("", ...line.topics.map((topic) => box("", code(topic))))],
        ["Data", hexDump(line.data)],
      ];
    }
    return [
      ["Call", code(line.call)],
      ["Caller", this.labels.text(line.from)],
      ["Gas", `${count(line.gas_used)} of ${count(line.gas_limit)}`],
      ["Input", hexDump(line.input)],
      ["Output", hexDump(line.output)],
      ["Cut", line.is_cut && "Only the first 16 KiB of an inner call's input and output are kept."],
    ];
  }
}
