// The values of a report.

import { badge, code, element, span } from "../base/dom.js";
import { brief, count, duration, percent, scaled } from "../base/format.js";
import { accountLink, blockLink, link, linked, rowsPath, transactionLink } from "../base/links.js";

/** @import { Cell, NumberKind } from "../api.js" */

/** @typedef {number | undefined} RowsOf The job whose rows a report's figures lead to, if it has any. */

/** @type {Record<NumberKind, (value: number) => string>} */
const NUMBERS = {
  count,
  gas: count,
  gas_change: count,
  bytes: (size) => scaled(size, "B"),
  share: percent,
  seconds: duration,
};

/** @type {(cell: Cell) => Cell} */
const plain = (cell) => (cell.kind === "rows" ? cell.value.cell : cell);

/** @type {(cell: Cell) => boolean} */
export const isNumeric = (cell) => plain(cell).kind in NUMBERS;

/** @type {(cell: Cell) => number} */
export function magnitude(cell) {
  const own = plain(cell);
  return "value" in own && typeof own.value === "number" ? own.value : 0;
}

/**
 * Writes a number as the one in a cell is written.
 * @type {(cell: Cell, value: number) => string}
 */
export const formatLike = (cell, value) => NUMBERS[/** @type {NumberKind} */ (plain(cell).kind)](value);

/**
 * Where a cell leads, if to rows.
 * @type {(cell: Cell, job: RowsOf) => string | undefined}
 */
export const pathOf = (cell, job) =>
  cell.kind === "rows" && job !== undefined ? rowsPath(job, cell.value.filter) : undefined;

/** @type {(address: string) => HTMLElement} */
const unlinked = (address) => element("span", { className: "account", title: address }, brief(address));

/**
 * @param {Cell} cell
 * @param {RowsOf} job
 * @param {(address: string) => HTMLElement} [accountOf] Within a link, there can be no other.
 * @returns {Node | string}
 */
export function cellOf(cell, job, accountOf = accountLink) {
  switch (cell.kind) {
    case "empty":
      return "–";
    case "text":
      return cell.value;
    case "code":
      return /^0x[\da-f]{41,64}$/.test(cell.value) ? linked(cell.value) : code(cell.value);
    case "address":
      return accountOf(cell.value);
    case "transaction":
      return transactionLink(cell.value, job);
    case "block":
      return blockLink(cell.value);
    case "old":
      return element("del", {}, code(cell.value));
    case "new":
      return element("ins", {}, code(cell.value));
    case "badge":
      return badge(cell.value.text, cell.value.tone);
    case "line":
      return span("", ...cell.value.map((part) => cellOf(part, job, accountOf)));
    case "rows": {
      const path = pathOf(cell, job);
      return path ? link(path, cellOf(cell.value.cell, job, unlinked)) : cellOf(cell.value.cell, job);
    }
    default:
      return NUMBERS[cell.kind](cell.value);
  }
}
