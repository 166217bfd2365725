// A value as it is typed into a field: plain text, or a list or a table as in YAML's `[ ]` and `{ }`.
// Numbers stay text, so none is rounded.

import { isObject, textOf } from "../base/json.js";

/** @import { Json } from "../api.js" */

const QUOTED = /^"(?:[^"\\]|\\.)*"/;

/** @type {(text: string) => Json} */
const flagOrText = (text) => (text === "true" || text === "false" ? text === "true" : text);

class Reader {
  /** @param {string} text */
  constructor(text) {
    this.rest = text;
  }

  /** @param {string} sign */
  takes(sign) {
    const isThere = this.rest.startsWith(sign);
    if (isThere) this.rest = this.rest.slice(1).trimStart();
    return isThere;
  }

  /**
   * @param {string} expected
   * @returns {never}
   */
  fail(expected) {
    throw new Error(`expected ${expected} ${this.rest ? `before “${this.rest.slice(0, 20)}”` : "at the end"}`);
  }

  /**
   * Text in quotes, or up to one of the `ends` that is in no brackets of its own.
   * @param {string} ends
   * @returns {Json}
   */
  single(ends) {
    const quoted = QUOTED.exec(this.rest)?.[0];
    let length = quoted?.length ?? 0;
    for (let depth = 0; !quoted && length < this.rest.length; length++) {
      const letter = this.rest[length];
      if (depth === 0 && ends.includes(letter)) break;
      if ("([".includes(letter)) depth++;
      if (")]".includes(letter)) depth--;
    }
    const text = this.rest.slice(0, length).trim();
    if (!text) this.fail("a value");
    this.rest = this.rest.slice(length).trimStart();
    return quoted ? JSON.parse(quoted) : flagOrText(text);
  }

  /**
   * @template Item
   * @param {string} end
   * @param {() => Item} item
   */
  items(end, item) {
    const items = [];
    while (!this.takes(end)) {
      items.push(item());
      if (!this.takes(",") && !this.rest.startsWith(end)) this.fail(`“,” or “${end}”`);
    }
    return items;
  }

  /** @returns {[string, Json]} */
  entry() {
    const key = textOf(this.single(":,}"));
    if (!this.takes(":")) this.fail("“:”");
    return [key, this.value()];
  }

  /** @returns {Json} */
  value() {
    if (this.takes("[")) return this.items("]", () => this.value());
    if (!this.takes("{")) return this.single(",]}");
    const entries = this.items("}", () => this.entry());
    if (new Set(entries.map(([key]) => key)).size < entries.length) throw new Error("a key is there twice");
    return Object.fromEntries(entries);
  }
}

/**
 * Quotes are needed only to keep spaces at the ends, or for an empty text.
 * @type {(text: string) => string}
 */
export const parseText = (text) => (QUOTED.exec(text)?.[0] === text ? JSON.parse(text) : text);

/** @type {(text: string) => Json} */
export function parseValue(text) {
  if (!/^[[{]/.test(text)) return text.startsWith('"') ? parseText(text) : flagOrText(text);
  const reader = new Reader(text);
  const value = reader.value();
  return reader.rest ? reader.fail("nothing more") : value;
}

/** @type {(value: Json, unsafe: RegExp) => string} */
function single(value, unsafe) {
  const needsQuotes = typeof value === "string" && (/^$|^["\s]|\s$|\n/.test(value) || unsafe.test(value));
  return needsQuotes ? JSON.stringify(value) : textOf(value);
}

/** @type {(value: Json) => string} */
export const showText = (value) => single(value, /^$/);

/** @type {(value: Json, isInner?: boolean) => string} */
export function showValue(value, isInner = false) {
  if (Array.isArray(value)) return `[${value.map((item) => showValue(item, true)).join(", ")}]`;
  if (!isObject(value)) return single(value, isInner ? /[,:[\]{}()]|^(true|false)$/ : /^[[{]|^(true|false)$/);
  const entries = Object.entries(value).map(([key, item]) => `${showValue(key, true)}: ${showValue(item, true)}`);
  return `{${entries.join(", ")}}`;
}
