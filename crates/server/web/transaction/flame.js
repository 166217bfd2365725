// Gas as a flame graph. Each call stands where its caller made it, and is as wide as what it used.

import { box, element } from "../base/dom.js";
import { count } from "../base/format.js";

/** @import { Call } from "../api.js" */
/** @import { Labels } from "./labels.js" */

/** A narrower call would be less than a pixel wide. */
const LEAST_SHARE = 0.001;
const MOST_ROWS = 40;

/**
 * Its contract and function, without the arguments.
 * @type {(call: Call, labels: Labels) => string}
 */
function nameOf({ call }, labels) {
  const [target, data = ""] = call.split("(")[0].split(" ");
  const name = labels.text(target === "new" ? call : target).textContent;
  return target === "new" || !data ? name : `${name}:${data.slice(2, 10)}`;
}

/** @type {(calls: Call[], labels: Labels, choose: (call: Call) => void) => HTMLElement} */
export function flameGraph(calls, labels, choose) {
  const total = calls[0].gas_used;
  const graph = box("flame");
  /** @type {{start: number, end: number}[]} */
  const open = [];
  let rows = 0;
  for (const call of calls) {
    const caller = open[call.depth - 1] ?? { start: 0, end: total };
    // A callee can use a stipend that its caller has not paid for.
    const start = Math.min(caller.start + call.gas_before, caller.end);
    const end = Math.min(start + call.gas_used, caller.end);
    open[call.depth] = { start, end };
    if ((end - start) / total < LEAST_SHARE || call.depth >= MOST_ROWS) continue;

    const name = nameOf(call, labels);
    const frame = element(
      "button",
      { type: "button", title: `${name}: ${count(call.gas_used)} gas`, tabIndex: -1 },
      name,
    );
    frame.onclick = () => choose(call);
    frame.className = call.succeeded ? "" : "failed";
    frame.style.left = `${(100 * start) / total}%`;
    frame.style.width = `${(100 * (end - start)) / total}%`;
    frame.style.setProperty("--row", String(call.depth));
    frame.style.setProperty("--hue", String(150 + (parseInt(call.to.slice(-4), 16) % 150)));
    graph.append(frame);
    rows = Math.max(rows, call.depth + 1);
  }
  graph.style.setProperty("--rows", String(rows));
  return graph;
}
