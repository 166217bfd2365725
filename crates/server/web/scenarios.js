// What scenarios did: each step's calls, events, changes and checks.

import { badge, box, card, code, count, duration, element, note, table, tiles } from "./dom.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./dom.js").Child} Child */

const SHOWN_SCENARIOS = 50;
const SHOWN_STEPS = 200;

/** @type {(changes: Json[]) => Child} */
const changeTable = (changes) =>
  changes.length > 0 &&
  box(
    "changes",
    table(
      ["Variable", "Before", "After"],
      changes.map(({ subject, name, before, after }) => [
        code(subject === "variable" ? name : `${subject} of ${name}`),
        element("del", {}, code(before)),
        element("ins", {}, code(after)),
      ]),
    ),
  );

/** @type {(line: Json) => string} */
const callText = ({ depth, from, call, value, succeeded, result, gas_used, state_gas }) =>
  `${depth === 0 ? `${from} calls ` : "  ".repeat(depth)}${call}${value === "0" ? "" : ` with ${value} wei`}` +
  `${result && `${succeeded ? " →" : " fails:"} ${result}`} (${count(gas_used)} gas${state_gas ? `, and ${count(state_gas)} for state` : ""})`;

/** @type {(explanation: Json) => Child[]} */
export function explanationOf({ calls, events, changes }) {
  const lines = [...calls.map(callText), ...events.map((/** @type {string} */ event) => `emits ${event}`)];
  return [lines.length > 0 && element("pre", {}, lines.join("\n")), changeTable(changes)];
}

/** @type {(check: Json) => Child} */
const checkOf = ({ subject, expected, found, passed }) =>
  element("p", {}, badge(passed ? "pass" : "fail"), " ", code(`${subject}: ${passed ? expected : `expected ${expected}, found ${found}`}`));

/** @type {(outcome: Json) => HTMLElement} */
export function outcomeOf({ name, error, passed, prepared, steps, skipped, assumed }) {
  // The one that fails is the last.
  const first = Math.max(0, steps.length - SHOWN_STEPS);
  return card(
    box("", name, " ", badge(passed ? "pass" : "fail")),
    error && element("p", { className: "error" }, error),
    prepared.length > 0 && element("h3", {}, "Set before the first step"),
    changeTable(prepared),
    ...steps.slice(first).flatMap((/** @type {Json} */ step, /** @type {number} */ index) => [
      element("h3", {}, `${first + index + 1}. ${step.title}`),
      ...explanationOf(step),
      ...step.checks.map(checkOf),
    ]),
    skipped > 0 && note(`Later steps that did not run: ${count(skipped)}.`),
    assumed.length > 0 && note(`Taken for zero: ${assumed.join(", ")}.`),
  );
}

/** @type {(report: Json) => Child[]} */
export const scenarioReport = ({ passed, failed, errors, seconds, scenarios }) => [
  tiles([
    ["Passed", count(passed)],
    ["Failed", count(failed + errors)],
    ["Time", duration(seconds)],
  ]),
  ...scenarios.toSorted((/** @type {Json} */ a, /** @type {Json} */ b) => a.passed - b.passed).slice(0, SHOWN_SCENARIOS).map(outcomeOf),
];
