// The items of a row's list that a filter with `has` asks for.

import { box, span } from "../base/dom.js";
import { count, words } from "../base/format.js";
import { isObject, textOf } from "../base/json.js";
import { briefValue, withTransactions } from "./values.js";

/** @import { Json, JsonObject } from "../api.js" */

const SHOWN_ITEMS = 8;

/**
 * The words that each column must have, in lower case.
 * @type {(filter: string) => Map<string, string[]>}
 */
export function soughtWords(filter) {
  const conditions = filter.toLowerCase().matchAll(/(?:^|\sand\s)\s*(\w+)\s+has\s+([^\s|"]+(?:\s*\|\s*[^\s|"]+)*)/g);
  return new Map([...conditions].map(([, column, values]) => [column, values.split(/\s*\|\s*/)]));
}

/** @type {(item: Json, pattern: RegExp) => HTMLElement} */
function lineOf(item, pattern) {
  if (!isObject(item)) return box("", briefValue(item));
  // What the filter names is the same in every line.
  const others = Object.entries(item).filter(([, value]) => !pattern.test(textOf(value)));
  return box("whole", ...others.flatMap(([key, value]) => [span("faint", ` ${words(key)} `), briefValue(value)]));
}

/**
 * Nothing, unless the column is a list in which something is sought.
 * @type {(row: JsonObject, column: string, sought: string[] | undefined) => HTMLElement | undefined}
 */
export function matchingItems(row, column, sought) {
  const items = row[column];
  if (!sought || !Array.isArray(items)) return undefined;
  const pattern = new RegExp(`(?<![a-z\\d])(?:${sought.map(RegExp.escape).join("|")})(?![a-z\\d])`, "i");
  const matching = items.filter((item) => pattern.test(textOf(item)));
  const lines = matching.slice(0, SHOWN_ITEMS).map((item) => lineOf(withTransactions(item, row), pattern));
  return box("", ...lines, matching.length > SHOWN_ITEMS && span("faint", `${count(matching.length)} in all`));
}
