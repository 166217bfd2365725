// The result of each type of job.

import { ANALYSES } from "./analyses.js";
import { bars, shares } from "./charts.js";
import { box, card, code, count, differenceTable, duration, element, facts, link, note, scaled, tiles, words } from "./dom.js";
import { scenarioReport } from "./scenarios.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./dom.js").Child} Child */

const SHOWN_MISMATCHES = 100;

/** @type {(report: Json) => HTMLElement} */
const workDone = ({ blocks, transactions, gas, seconds }) =>
  tiles([
    ["Transactions", count(transactions)],
    ["Blocks", count(blocks)],
    ["Gas", scaled(gas, "gas")],
    ["Time", duration(seconds)],
  ]);

/** @type {(ranges: Json[]) => string} */
const blockRanges = (ranges) => ranges.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(", ");

/** @type {(proof: Json) => string[]} */
const proofNotes = ({ proven_ranges, unproven_ranges, ranges_without_header, unproven }) =>
  [
    proven_ranges.length > 0 && `Proven: blocks ${blockRanges(proven_ranges)}. Not proven of those: ${unproven.join("; ")}.`,
    unproven_ranges.length > 0 && `Not proven at all: blocks ${blockRanges(unproven_ranges)}.`,
    ranges_without_header.length > 0 && `Without a header until they are recorded again: blocks ${blockRanges(ranges_without_header)}.`,
  ].filter((text) => text !== false);

/** @type {(title: string, levels: Record<string, number>) => HTMLElement} */
const levelChart = (title, levels) => card(title, bars(Object.entries(levels).map(([level, value]) => [words(level), value])));

/** @type {Record<string, (report: Json) => Child[]>} */
const REPORTS = {
  replay: (report) => [
    workDone(report),
    box(
      "columns",
      card(
        "Equality",
        shares([
          { label: "matched", value: report.matched, color: "var(--good)" },
          { label: "in the baseline", value: report.known, color: "var(--warn)" },
          { label: "mismatched", value: report.mismatched - report.known, color: "var(--bad)" },
        ]),
      ),
      levelChart("What the records were checked against", report.verification),
    ),
    report.mismatches.length > 0 &&
      card(
        report.mismatches.length > SHOWN_MISMATCHES ? `The first ${SHOWN_MISMATCHES} mismatches` : "Mismatches",
        ...report.mismatches.slice(0, SHOWN_MISMATCHES).flatMap((/** @type {Json} */ { block, index, hash, differences }) => [
          element("h3", {}, link("transactions", hash, `Transaction ${block}:${index}`)),
          differenceTable(differences),
        ]),
      ),
  ],

  record: (report) => [
    workDone(report),
    report.blocks > 0 && levelChart("What the blocks were checked against", report.verification),
    card(
      "The chain",
      facts([
        ["Head", report.head && link("blocks", report.head_number, code(report.head))],
        ["Already there", `${count(report.skipped)} blocks`],
        ["Reorganised away", `${count(report.replaced)} blocks`],
      ]),
    ),
  ],

  scenario: scenarioReport,

  trace: (report) => [workDone(report), note("Each row has one transaction's trace.")],

  verify: (report) => [
    tiles([
      ["Blocks", count(report.blocks)],
      ["Transactions", count(report.transactions)],
      ["Contracts", count(report.contracts)],
      ["Faults", count(report.fault_count)],
    ]),
    report.faults.length > 0 && card("Faults", ...report.faults.map(note)),
    report.proof && card("Proof from the head", ...proofNotes(report.proof).map(note)),
  ],

  compact: (report) => [
    tiles([
      ["Blocks packed", count(report.blocks)],
      ["Contracts packed", count(report.contracts)],
      ["Size before", scaled(report.bytes_before, "B")],
      ["Size after", scaled(report.bytes_after, "B")],
    ]),
  ],
};

/** @type {(report: Json) => Child[]} */
export function reportOf(report) {
  const missing = report.missing_ranges.map((/** @type {Json} */ { first, last }) => `${first}-${last}`);
  const parts = report.type in ANALYSES ? ["gas" in report && workDone(report), ...ANALYSES[report.type](report)] : REPORTS[report.type](report);
  const pruned = report.is_pruned && note("A table outgrew its bound, so its counts may be too low.");
  return [...parts, pruned, missing.length > 0 && note(`Not in the archive: blocks ${missing.slice(0, 20).join(", ")}.`)];
}
