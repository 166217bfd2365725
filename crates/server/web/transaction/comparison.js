// Running a transaction under other rules, and both of its trees side by side.

import { messageOf } from "../base/alerts.js";
import { form } from "../base/controls.js";
import { badge, box, card, element, fill, note, setText, span, tiles } from "../base/dom.js";
import { count, counted } from "../base/format.js";
import { isObject } from "../base/json.js";
import { positionOf } from "../base/links.js";
import { inBatches } from "../base/lists.js";
import { aboutServer, ask, Refusal } from "../base/server.js";
import { blame, Fields, foldedFields } from "../jobs/fields.js";
import { requestSchemas } from "../jobs/schema.js";
import { callText, gasText, indented } from "./call_line.js";
import { differenceTable } from "./changes.js";
import { Labels } from "./labels.js";
import { addedNames } from "./names.js";

/** @import { CallDiff, CallLine, Inspection, JsonObject, TraceRow } from "../api.js" */
/** @import { Child } from "../base/dom.js" */

const OWN_RULES = "Run it under other rules";
const MAIN_FIELDS = ["to", "schedule", "override", "gas_limit"];
const OTHER_FIELDS = ["from", "eip", "without", "hard_fork", "sender", "value", "data", "source"];

/** @type {(call: CallLine | null | undefined) => HTMLElement} */
const ending = (call) => (call?.succeeded ? badge("succeeds", "good") : badge("fails", "bad"));

/** @type {(diff: CallDiff) => string} */
function verdict({ first_difference, effects, gas_before, gas_after }) {
  if (first_difference !== null)
    return "The marked calls differ in more than their gas. The first of them has a frame.";
  if (effects.length > 0) return "The calls differ only in their gas, but the effects differ.";
  return gas_before === gas_after ? "Nothing differs." : "Nothing differs but gas.";
}

/** @type {(diff: CallDiff, labels: Labels) => Child[]} */
function bothTrees(diff, labels) {
  /** @type {(call: CallLine | null) => HTMLElement} */
  const side = (call) =>
    call ? indented(box("line", callText(call, labels), gasText(call)), call.depth) : box("line");
  const body = box("tree pairs", box("pair", element("h3", {}, "Without the change"), element("h3", {}, "With it")));
  const more = inBatches(
    body,
    diff.calls,
    ({ before, after, differs }, position) => {
      const marks = `pair ${differs ? "differs" : ""} ${position === diff.first_difference ? "chosen" : ""}`;
      return [box(marks, side(before), side(after))];
    },
    (diff.first_difference ?? 0) + 60,
  );
  const outermost = diff.calls.filter(({ before, after }) => (before ?? after)?.depth === 0);
  return [
    tiles([
      ["Without the change", span("", ending(outermost[0]?.before), ` ${count(diff.gas_before)} gas`)],
      ["With it", span("", ending(outermost.at(-1)?.after), ` ${count(diff.gas_after)} gas`)],
    ]),
    note(verdict(diff)),
    box("scroller", body),
    more,
    diff.is_cut && note("Only the first 2,000 calls of each run are compared."),
    diff.effects.length > 0 && element("h3", {}, counted(diff.effects.length, "other effect")),
    diff.effects.length > 0 && differenceTable(diff.effects, ["Without the change", "With it"], 8),
  ];
}

/**
 * With a `request`, that of `origin`, it has been run already.
 * @type {(inspection: Inspection, request?: JsonObject, origin?: string) => Promise<HTMLElement>}
 */
export async function comparison(inspection, request = undefined, origin = "") {
  const [schemas, about] = await Promise.all([requestSchemas(), aboutServer()]);
  const fields = new Fields(schemas.get("trace") ?? {}, new Map(), about);
  const { names: jobNames, ...rules } = request ?? {};
  fields.take(rules, origin);
  const controls = box("", ...foldedFields(fields, MAIN_FIELDS, OTHER_FIELDS));
  const result = box("result");

  /** @returns {Promise<Child[]>} */
  async function compare() {
    const wanted = fields.request();
    if (Object.keys(wanted).length === 0) throw new Error("Choose a fork, a schedule, an override or a gas limit.");
    const change = fields.describe();
    const names = { ...(isObject(jobNames) ? jobNames : {}), ...addedNames() };
    const body = { ...wanted, names, diff: true, config: { onlyTopCall: true } };
    /** @type {TraceRow} */
    const { diff, error, assumed } = await ask(`v1/transactions/${positionOf(inspection)}/trace`, "POST", body);
    if (!diff) throw new Error(`It does not run: ${error}`);
    return [
      note(`The change: ${change}.`),
      ...bothTrees(diff, new Labels(inspection)),
      assumed && note(`Guessed: ${assumed.join(", ")}.`),
    ];
  }

  async function run() {
    result.classList.remove("outdated");
    fill(result, note("Running…"));
    blame(controls, null);
    try {
      fill(result, ...(await compare()));
    } catch (error) {
      if (error instanceof Refusal) blame(controls, error.problem.field);
      fill(result, element("p", { className: "error", role: "status" }, fields.reworded(messageOf(error))));
    }
  }

  const title = span("", request ? `Under the rules of ${origin}` : OWN_RULES);
  controls.oninput = controls.onchange = () => {
    result.classList.add("outdated");
    setText(title, OWN_RULES);
  };
  if (request) await run();
  return card(
    title,
    form("Compare", run, (submit) => [controls, box("actions", submit)]),
    result,
  );
}
