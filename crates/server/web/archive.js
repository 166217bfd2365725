// What the archive holds: the overview, a block, and a contract's transactions.

import { ask, poll } from "./api.js";
import { bars } from "./charts.js";
import { badge, box, button, card, code, count, element, facts, link, note, scaled, table, tiles, words } from "./dom.js";
import { jobForm } from "./form.js";
import { jobList } from "./jobs.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./main.js").View} View */

/** @type {(ranges: Json[]) => string} */
function rangeList(ranges) {
  const shown = ranges.slice(0, 3).map(({ first, last }) => (first === last ? `${first}` : `${first}-${last}`));
  return shown.join(", ") + (ranges.length > 3 ? ` and ${count(ranges.length - 3)} more` : "");
}

/** @type {(info: Json) => HTMLElement} */
function contents({ forks, ranges, verification }) {
  if (forks.length === 0) return card("The archive is empty", note("`substate record` or a record job adds blocks to it."));
  const levels = Object.entries(verification).map(([level, blocks]) => `${words(level)} (${count(blocks)})`);
  return card(
    "Transactions by fork",
    bars(forks.map((/** @type {Json} */ fork) => [link("blocks", fork.last_block, fork.fork), fork.transactions])),
    note(`Blocks ${rangeList(ranges)}, checked against ${levels.join(", ")}.`),
  );
}

/** @type {View} */
export async function overview(_, left) {
  const [figures, forks] = [box(""), box("stack")];
  const refresh = async () => {
    const info = await ask("v1/archive");
    figures.replaceChildren(
      tiles([
        ["Chain", info.chain?.name ?? String(info.chain?.rules.chain_id ?? "none")],
        ["Blocks", count(info.blocks)],
        ["Transactions", count(info.transactions)],
        ["Gas", scaled(info.gas, "gas")],
        ["On disk", scaled(info.bytes.total, "B")],
      ]),
    );
    forks.replaceChildren(contents(info));
  };
  const [form, jobs] = await Promise.all([jobForm(), jobList(left), poll(left, 5000, refresh)]);
  return [figures, box("columns", forks, form), jobs];
}

/** @type {(entries: Json[]) => HTMLElement} */
const transactionTable = (entries) =>
  table(
    ["Position", "Hash", "Kind", "From", "To", "Status", "Gas"],
    entries.map((tx) => [
      link("transactions", `${tx.block}:${tx.index}`),
      link("transactions", tx.hash),
      tx.kind,
      code(tx.from),
      tx.kind === "call" ? link("contracts", tx.to) : "",
      badge(tx.status),
      tx.gas_used,
    ]),
  );

/** @type {View} */
export async function blockView(number) {
  const block = await ask(`v1/blocks/${number}`);
  const header = facts([
    ["Hash", code(block.hash)],
    ["Parent", code(block.parent_hash)],
    ["Time", new Date(block.timestamp * 1000).toUTCString()],
    ["Gas", `${count(block.gas_used)} of ${count(block.gas_limit)}`],
    ["Checked against", words(block.verification)],
    ["Outside transactions", block.system.map((/** @type {Json} */ step) => words(step.kind)).join(", ")],
  ]);
  return [
    element("h1", {}, `Block ${count(block.number)}`, badge(block.fork)),
    card("Header", header),
    card(`Transactions (${count(block.transactions.length)})`, transactionTable(block.transactions)),
  ];
}

/** @type {View} */
export async function contractView(address) {
  const list = box("");
  /** @type {Json[]} */
  const entries = [];
  const extend = async (/** @type {string} */ from) => {
    const { results, next } = await ask(`v1/contracts/${address}/transactions?from=${from}`);
    entries.push(...results);
    list.replaceChildren(entries.length > 0 ? transactionTable(entries) : note("No recorded transaction reaches a contract here."));
    if (next) list.append(box("actions", button("More", () => extend(next))));
  };
  await extend("0:0");
  return [element("h1", {}, "Contract", code(decodeURIComponent(address))), card("Transactions that reach it", list)];
}
