// Between the keys of a scenario file and the editor's entries, each of which is one line of a form.

import { messageOf } from "../base/alerts.js";
import { words } from "../base/format.js";
import { isObject, parseExactly } from "../base/json.js";
import { parseText, parseValue, showText, showValue } from "./literal.js";

/** @import { Json, JsonObject } from "../api.js" */
/** @import { Key, Keys } from "./keys.js" */

/**
 * @typedef {object} Entry
 * @property {string} key Such as `value` or `expect.balances`.
 * @property {string} text
 * @property {string} [name] Its name within a key that has a table.
 * @property {string} [label] What it is called, if not by its key.
 * @property {boolean} [isOptional] It may be left empty.
 * @property {boolean} [isWhole] It is all that its key has, and not one item.
 */

/** An entry that cannot go into the file. */
export class Mistake extends Error {
  /**
   * @param {string} message
   * @param {object} culprit The entry, account or contract.
   */
  constructor(message, culprit) {
    super(message);
    this.culprit = culprit;
  }
}

/**
 * A key that the editor does not know is kept as JSON.
 * @type {(keys: Keys, key: string) => Key}
 */
export const describe = (keys, key) => (Object.hasOwn(keys, key) ? keys[key] : { hint: "", shape: "json" });

/** @type {(key: string) => string} */
export const labelOf = (key) => words(key.replace(".", " "));

/** @type {(key: Key, value: Json) => string} */
function show({ shape }, value) {
  if (shape === "json") return JSON.stringify(value);
  return shape === "value" ? showValue(value) : showText(value);
}

/** @type {(key: Key, text: string) => Json} */
function parse({ shape }, text) {
  if (shape === "json") return parseExactly(text);
  return shape === "value" ? parseValue(text) : parseText(text);
}

/** @type {(table: JsonObject, keys: Keys) => Entry[]} */
export function entriesOf(table, keys) {
  const { expect, ...own } = table;
  const expected = Object.entries(isObject(expect) ? expect : {});
  /** @type {[string, Json][]} */
  const given = [
    ...Object.entries(own),
    ...expected.map(([key, value]) => /** @type {[string, Json]} */ ([`expect.${key}`, value])),
  ];
  return given.flatMap(
    /** @returns {Entry[]} */ ([key, value]) => {
      const known = describe(keys, key);
      if (value === null) return [];
      if (known.named && isObject(value)) {
        return Object.entries(value).map(([name, item]) => ({ key, name, text: show(known, item) }));
      }
      if (known.isList && Array.isArray(value) && value.length > 0) {
        return value.map((item) => ({ key, text: show(known, item) }));
      }
      const isWhole = known.isList && typeof value === "object";
      return [isWhole ? { key, text: showValue(value), isWhole } : { key, text: show(known, value) }];
    },
  );
}

/** @type {(entry: Entry, known: Key, table: JsonObject, key: string) => void} */
function add(entry, known, table, key) {
  const text = entry.text.trim();
  const earlier = Object.hasOwn(table, key) ? table[key] : undefined;
  if (known.named) {
    const name = entry.name?.trim();
    if (!name) throw new Error(`name the ${known.named[0]}`);
    if (isObject(earlier) && Object.hasOwn(earlier, name)) throw new Error(`${name} is there twice`);
    table[key] = { ...(isObject(earlier) ? earlier : {}), [name]: parse(known, text) };
  } else if (known.isList && !entry.isWhole && (text !== "[]" || known.shape === "value")) {
    if (earlier !== undefined && !(Array.isArray(earlier) && earlier.length > 0)) throw new Error("it is there twice");
    table[key] = [...(earlier ?? []), parse(known, text)];
  } else {
    if (earlier !== undefined) throw new Error("it is there twice");
    table[key] = known.isList ? parseValue(text) : parse(known, text);
  }
}

/**
 * An entry that is only half filled in is never left out, as its expectation would pass unchecked.
 * @type {(entries: Entry[], keys: Keys, place: string) => JsonObject}
 */
export function tableOf(entries, keys, place) {
  /** @type {JsonObject} */
  const table = {};
  /** @type {JsonObject} */
  const expect = {};
  for (const entry of entries) {
    if (entry.isOptional && !entry.text.trim()) continue;
    const [first, second] = entry.key.split(".");
    try {
      if (!entry.text.trim()) throw new Error("fill it in, or remove it");
      add(entry, describe(keys, entry.key), second ? expect : table, second ?? first);
    } catch (error) {
      throw new Mistake(`${place}, ${entry.label ?? labelOf(entry.key)}: ${messageOf(error)}.`, entry);
    }
  }
  return Object.keys(expect).length > 0 ? { ...table, expect } : table;
}
