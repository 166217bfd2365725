// The values in a job's rows, which may be any JSON.

import { code, facts, span } from "../base/dom.js";
import { brief, count, words } from "../base/format.js";
import { isObject, textOf } from "../base/json.js";
import { accountLink, linked, transactionLink } from "../base/links.js";
import { table } from "../base/lists.js";

/** @import { Json, JsonObject } from "../api.js" */

const BRIEF_LETTERS = 80;

/** @type {(value: Json) => boolean} */
export const isNumber = (value) => typeof value === "number" || JSON.isRawJSON(value);

/** @type {(value: Json) => string} */
function numberText(value) {
  const text = textOf(value);
  return /^-?\d+$/.test(text) ? count(BigInt(text)) : Number(text).toLocaleString("en", { maximumFractionDigits: 3 });
}

/** In an item of a block's row, these are positions in that block. */
const POSITIONS = ["reader", "writer"];

/**
 * An item of a row's list, with its transactions named in full.
 * @type {(item: Json, row: JsonObject) => Json}
 */
export function withTransactions(item, { block }) {
  if (!isObject(item)) return item;
  const pairs = Object.entries(item);
  return Object.fromEntries(pairs.map(([key, index]) => [key, POSITIONS.includes(key) ? { block, index } : index]));
}

/** @type {(value: Json) => HTMLElement | false} */
function positionLink(value) {
  const isPosition = isObject(value) && Object.keys(value).sort().join() === "block,index";
  return isPosition && transactionLink({ block: Number(textOf(value.block)), index: Number(textOf(value.index)) });
}

/**
 * For a table's cell.
 * @type {(value: Json) => Node | string}
 */
export function briefValue(value) {
  if (value === null || (Array.isArray(value) && value.length === 0)) return "–";
  if (isNumber(value)) return numberText(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  const position = positionLink(value);
  if (position) return position;
  const text = textOf(value);
  if (/^0x[\da-f]{40}$/.test(text)) return accountLink(text);
  if (/^0x[\da-f]*$/.test(text)) return Object.assign(span("account", brief(text)), { title: text });
  const shown = text.length > BRIEF_LETTERS ? `${text.slice(0, BRIEF_LETTERS)}…` : text;
  return typeof value === "string" ? shown : code(shown);
}

/**
 * With nothing left out.
 * @type {(value: Json) => Node | string}
 */
export function wholeValue(value) {
  if (isObject(value)) {
    return positionLink(value) || facts(Object.entries(value).map(([key, own]) => [words(key), wholeValue(own)]));
  }
  if (typeof value === "string") return /^0x[\da-f]{40}$/.test(value) ? accountLink(value, value) : code(value);
  if (!Array.isArray(value) || value.length === 0) return briefValue(value);
  const [first] = value;
  if (isObject(first) && value.every(isObject) && !Object.values(first).some((own) => Array.isArray(own))) {
    const keys = Object.keys(first);
    return table(keys.map(words), value, (item) => keys.map((key) => wholeValue(item[key] ?? null)), { atFirst: 20 });
  }
  return linked(value.map(textOf).join(", "));
}
