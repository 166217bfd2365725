// The results of the analyses, each as its charts and its top rows.

import { saveText } from "./api.js";
import { bars, columns, picture, shares } from "./charts.js";
import { badge, box, button, card, code, count, differenceTable, element, link, note, percent, scaled, table, tiles, words } from "./dom.js";
import { explanationOf } from "./scenarios.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Record<string, string>} Colors */

const SHOWN_ROWS = 12;
const SHOWN_FINDINGS = 100;
const TIMELINE_POINTS = 50;

/** @type {Colors} */
const OUTCOMES = {
  unaffected: "#adb5bd",
  less_gas: "#2f9e44",
  more_gas: "#f2b705",
  output_changed: "#ae3ec9",
  newly_succeeding: "#4c6ef5",
  newly_failing: "#e03131",
  no_longer_valid: "#862e2e",
  inconclusive: "#495057",
};

/** @type {Colors} */
const CLASSES = { data: "#2f9e44", control: "#4c6ef5", rolled_back: "#f08c00", redundant_store: "#ae3ec9", dead: "#e03131" };

/** @type {(colors: Colors, counts: Record<string, number>) => import("./charts.js").Part[]} */
const parts = (colors, counts) => Object.entries(colors).map(([name, color]) => ({ label: words(name), value: counts[name], color }));

/** @type {(gas: number) => string} */
const gas = (gas) => scaled(gas, "gas");

/** @type {(title: string, headings: string[], rows: Json[], cells: (row: Json) => (Child | number)[]) => Child} */
const ranking = (title, headings, rows, cells) => rows.length > 0 && card(title, table(headings, rows.slice(0, SHOWN_ROWS).map(cells)));

/** @type {(title: string, rows: Json[], bar: (row: Json) => [Child, number]) => Child} */
const gasChart = (title, rows, bar) => rows.length > 0 && card(title, bars(rows.slice(0, SHOWN_ROWS).map(bar), gas));

/** @type {(row: Json) => HTMLElement} */
const callee = ({ contract, selector, name }) => box("", link("contracts", contract), " ", (name ?? selector) && code(name ?? selector));

/** @type {(position: Json) => HTMLElement} */
const example = ({ block, index }) => link("transactions", `${block}:${index}`);

/** @type {(row: Json) => string} */
function cause({ cause, fixed_gas, least_gas_limit }) {
  if (cause === "gas_limit") return `a gas limit of ${count(least_gas_limit)} cures it`;
  if (fixed_gas !== null) return `a fixed ${count(fixed_gas)} gas starves it`;
  return cause === "behaviour" ? "more gas does not help" : words(cause);
}

/** @type {(report: Json) => Child[]} */
function fork(report) {
  const failures = Object.entries(report.failures).filter(([, value]) => value > 0);
  return [
    card("Outcomes", shares(parts(OUTCOMES, report.outcomes)), note(report.note)),
    failures.length > 0 && card("How new failures end", bars(failures.map(([name, value]) => [words(name), value]))),
    ranking("Where new failures begin", ["Function", "At", "Cause", "Transactions", "First"], report.causes, (row) => [
      callee(row),
      row.opcode && code(`${row.opcode} at ${row.pc}`),
      cause(row),
      row.transactions,
      example(row.example),
    ]),
    ranking("Most affected", ["Function", "Newly failing", "Output changed", "More gas", "Less gas"], report.contracts, (row) => [
      callee(row),
      ...["newly_failing", "output_changed", "more_gas", "less_gas"].map((name) => row.outcomes[name]),
    ]),
    ...(report.divergences ?? []).slice(0, SHOWN_ROWS).map((/** @type {Json} */ { position, call, differences }) =>
      card(box("", example(position), " ", code(call)), differenceTable(differences, ["Without the change", "With it"])),
    ),
    ranking("Not valid, or not known", ["Reason", "Transactions", "First"], report.reasons, (row) => [row.reason, row.transactions, example(row.example)]),
    report.table.length > 0 &&
      card(
        "Each fork over the calls that precede it",
        table(
          ["Fork", "Calls", "Outcomes"],
          report.table.map((/** @type {Json} */ row) => [row.fork, row.transactions, shares(parts(OUTCOMES, row.outcomes))]),
        ),
      ),
  ];
}

/** @type {(report: Json) => Child[]} */
function deadcode(report) {
  /** @type {(title: string, measure: string, format: (value: number) => string) => Child} */
  const plot = (title, measure, format) => {
    const points = report.ranges.map((/** @type {Json} */ { first, [measure]: { lower, upper } }) => ({
      label: `block ${count(first)}`,
      parts: [
        { label: "with every branch needed", value: lower, color: CLASSES.dead },
        { label: "more with no branch needed", value: upper - lower, color: CLASSES.control },
      ],
    }));
    return points.length > 0 && card(title, columns(points, format));
  };
  const wasted = (/** @type {Json} */ { gas_by_class: { total, data, control } }) => total - data - control;
  return [
    box("columns", card("Instructions", shares(parts(CLASSES, report.instructions))), card("Their gas", shares(parts(CLASSES, report.gas_by_class), gas))),
    box("columns", plot("Share of instructions wasted", "wasted_share", percent), plot("Wasted gas per transaction", "wasted_gas_per_transaction", gas)),
    box(
      "columns",
      gasChart("Waste by opcode", report.opcodes, (row) => [code(row.opcode), wasted(row)]),
      gasChart("Waste by contract", report.contracts, (row) => [callee(row), wasted(row)]),
    ),
    ranking("Waste by instruction", ["Contract", "Opcode", "Position", "Wasted", "Of", "Gas"], report.sites, (row) => [
      callee(row),
      code(row.opcode),
      row.pc,
      row.wasted,
      row.executions,
      row.wasted_gas,
    ]),
  ];
}

/** @type {(row: Json) => boolean} */
const hasStateGas = (row) => row.state_gas > 0;
/** @type {(one: Json, other: Json) => number} */
const byStateGas = (one, other) => other.state_gas - one.state_gas;

/** @type {(report: Json) => Child[]} */
const profile = (report) => [
  card("Gas by call stack", picture(report.flame_graph)),
  box(
    "columns",
    gasChart("By opcode", report.opcodes, (row) => [code(row.name), row.gas]),
    gasChart("By function", report.selectors, (row) => [callee(row), row.gas]),
    gasChart("By contract", report.contracts, (row) => [callee(row), row.gas]),
    gasChart("By precompile", report.precompiles, (row) => [code(row.name), row.gas]),
    gasChart("State gas, by contract", report.contracts.filter(hasStateGas).toSorted(byStateGas), (row) => [callee(row), row.state_gas]),
    card("Gas outside instructions", bars(Object.entries(report.other_gas).map(([name, value]) => [words(name), value]))),
    card("State", bars(Object.entries(report.storage).map(([name, value]) => [words(name), value]))),
    ranking("Code size", ["Bytes, up to", "Calls", "Deployments"], report.code.bands, (band) => [band.up_to, band.calls, band.deployments]),
  ),
];

/** @type {(report: Json) => Child[]} */
const model = (report) => [
  card("State machines", picture(report.svg)),
  report.scenarios?.length > 0 &&
    card(
      "Sequences, as regression tests",
      box("actions", ...report.scenarios.map((/** @type {string} */ text, /** @type {number} */ index) => button(String(index + 1), () => saveText(text, `sequence-${index + 1}.yaml`)))),
    ),
  ranking("Values handed on", ["Call", "Takes as word", "From", "Calls"], report.def_uses, (row) => [callee(row.consumer), row.argument, callee(row.producer), row.calls]),
  ranking("Order", ["First", "Then", "Calls"], report.orderings, (row) => [callee(row.first), callee(row.then), row.calls]),
];

/** @type {(finding: Json) => Child} */
function finding({ oracle, contract, confirmed, summary, calls, named = [], uncertain, reproducer, scenario }) {
  const file = button("The file for --reproduce", () => saveText(JSON.stringify(reproducer, null, 2), `${oracle}.json`));
  return card(
    box("", `${words(oracle)} in `, link("contracts", contract), " ", badge(confirmed ? "confirmed" : "unconfirmed")),
    summary,
    element("ol", {}, ...calls.map((/** @type {string} */ call, /** @type {number} */ index) => element("li", {}, code(call), ...(named[index] ? explanationOf(named[index]) : [])))),
    !confirmed && note(`It rests on guesses, such as ${uncertain[0]}.`),
    box("actions", scenario && button("As a regression test", () => saveText(scenario, `${oracle}.yaml`)), file),
  );
}

/** @type {(contract: Json) => Child} */
function coverage({ address, executions, recorded_edges, timeline }) {
  const points = Array.from({ length: TIMELINE_POINTS }, (_, index) => {
    const calls = (executions * (index + 1)) / TIMELINE_POINTS;
    const edges = timeline.findLast((/** @type {Json} */ point) => point.executions <= calls)?.edges ?? recorded_edges;
    const parts = [
      { label: "edges of the recorded calls", value: recorded_edges, color: OUTCOMES.unaffected },
      { label: "added by fuzzing", value: edges - recorded_edges, color: CLASSES.control },
    ];
    return { label: `${count(calls)} calls`, parts };
  });
  return card(box("", "Coverage of ", link("contracts", address)), columns(points));
}

/** @type {(report: Json) => Child[]} */
const fuzz = (report) => [
  tiles([
    ["Findings", count(report.findings.length)],
    ["Calls", count(report.executions)],
    ["Edges", count(report.edges)],
    ["Beyond the recorded calls", count(report.edges - report.recorded_edges)],
  ]),
  box("columns", ...report.contracts.slice(0, SHOWN_ROWS).map(coverage)),
  ...report.findings.slice(0, SHOWN_FINDINGS).map(finding),
  ranking("Only in a context", ["Call", "Context", "Effect"], report.contracts.flatMap((/** @type {Json} */ one) => one.contexts), (row) => [
    callee(row.function),
    row.condition,
    words(row.effect),
  ]),
];

/** @type {Record<string, (report: Json) => Child[]>} */
export const ANALYSES = { fork, deadcode, profile, fuzz, model };
