// Who has paid what to whom.

import { box, card, element, note, span } from "../base/dom.js";
import { count } from "../base/format.js";
import { table } from "../base/lists.js";

/** @import { Asset, Movement } from "../api.js" */
/** @import { Labels } from "./labels.js" */

const NOBODY = `0x${"0".repeat(40)}`;
const SHOWN = 12;

/**
 * For each account, by how much each of its assets has changed, where any has.
 * @param {Movement[]} movements
 */
function netChanges(movements) {
  /** @type {Map<string, Map<string, {asset: Asset, amount: bigint}>>} */
  const accounts = new Map();
  /** @type {(account: string, asset: Asset, amount: bigint) => void} */
  function add(account, asset, amount) {
    if (account === NOBODY && asset.kind !== "ether") return;
    const assets = accounts.getOrInsertComputed(account, () => new Map());
    assets.getOrInsert(JSON.stringify(asset), { asset, amount: 0n }).amount += amount;
  }
  for (const { asset, from, to, amount } of movements) {
    add(from, asset, -BigInt(amount));
    add(to, asset, BigInt(amount));
  }
  return [...accounts].flatMap(([account, assets]) =>
    [...assets.values()].filter(({ amount }) => amount !== 0n).map((change) => ({ account, ...change })),
  );
}

/** @type {(movements: Movement[], labels: Labels) => HTMLElement} */
export function movementsCard(movements, labels) {
  /** @type {(movement: Movement, account: string, word: string) => Node} */
  const party = ({ asset }, account, word) =>
    account === NOBODY && asset.kind !== "ether" ? span("faint", word) : labels.account(account);
  const payments = table(
    ["From", "To", "Amount"],
    movements,
    (one) => [
      party(one, one.from, "minted"),
      party(one, one.to, "burnt"),
      labels.amount(one.asset, BigInt(one.amount)),
    ],
    { atFirst: SHOWN },
  );
  const net = table(
    ["Account", "Net change"],
    netChanges(movements),
    ({ account, asset, amount }) => [
      labels.account(account),
      element(amount > 0 ? "ins" : "del", { className: "whole" }, amount > 0 && "+", labels.amount(asset, amount)),
    ],
    { atFirst: SHOWN },
  );
  return card(
    `Movements (${count(movements.length)})`,
    box("columns", payments, net),
    note("Those of tokens are as their events tell. The fee is not among them."),
  );
}
