// One call, in a line.

import { span } from "../base/dom.js";
import { count, ether } from "../base/format.js";

/** @import { CallLine } from "../api.js" */
/** @import { Labels } from "./labels.js" */

/** Deeper calls would leave no room for their text. */
const DEEPEST_INDENT = 24;

/** @type {(node: HTMLElement, depth: number) => HTMLElement} */
export function indented(node, depth) {
  node.style.setProperty("--depth", String(Math.min(depth, DEEPEST_INDENT)));
  if (depth > DEEPEST_INDENT) node.prepend(span("tag", `depth ${depth}`));
  return node;
}

/** @type {(call: CallLine, labels: Labels) => HTMLElement} */
export const callText = ({ call, value, succeeded, result }, labels) =>
  span(
    "text",
    labels.text(call),
    value !== "0" && span("paid", ` with ${ether(value)}`),
    result && span(succeeded ? "faint" : "error", succeeded ? " → " : " fails: ", labels.text(result)),
  );

/** @type {(call: CallLine) => HTMLElement} */
export const gasText = ({ gas_used, state_gas }) =>
  span("gas", count(gas_used), state_gas !== 0 && ` + ${count(state_gas)} state`);
