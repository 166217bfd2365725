// One block.

import { badge, box, card, code, element, facts, note } from "../base/dom.js";
import { count, time, words } from "../base/format.js";
import { accountLink, linkButton } from "../base/links.js";
import { inBatches } from "../base/lists.js";
import { ask } from "../base/server.js";
import { EntryGrid } from "./entries.js";

/** @import { Block } from "../api.js" */
/** @import { View } from "../base/router.js" */

/** @type {View} */
export async function blockView(_, key) {
  /** @type {Block} */
  const block = await ask(`v1/blocks/${key}`);
  const { previous, next, transactions } = block;
  const neighbours = box(
    "actions",
    previous !== null && linkButton(`blocks/${previous}`, `← ${previous}`),
    next !== null && linkButton(`blocks/${next}`, `${next} →`),
  );
  const header = facts([
    ["Hash", code(block.hash)],
    ["Parent", code(block.parent_hash)],
    ["Time", time(block.timestamp)],
    ["Fees go to", accountLink(block.coinbase, block.coinbase)],
    ["Gas", `${count(block.gas_used)} of ${count(block.gas_limit)}`],
    ["Checked against", words(block.verification)],
    ["Outside transactions", block.system.map((step) => words(step.kind)).join(", ")],
  ]);
  const grid = new EntryGrid();
  const more = inBatches(grid.body, transactions, (entry) => [grid.rowOf(entry)], 500);
  return [
    element("h1", {}, `Block ${block.number}`, badge(block.fork), neighbours),
    card("Header", header),
    card(`Transactions (${count(transactions.length)})`, transactions.length > 0 ? grid.node : note("None."), more),
  ];
}
