// JSON in which no number is rounded.

/** @import { Json, JsonObject } from "../api.js" */

/**
 * A number that JavaScript would write otherwise stays as it was written.
 * @type {(text: string) => Json}
 */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && source && String(value) !== source ? JSON.rawJSON(source) : value,
  );

/**
 * @param {Json | undefined} value
 * @returns {value is JsonObject}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/**
 * A string's content, or any other value as JSON.
 * @type {(value: Json) => string}
 */
export const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * Reads a file that the user has chosen.
 * @type {(file: File) => Promise<Json>}
 */
export async function readJson(file) {
  const text = await file.text();
  try {
    return parseExactly(text);
  } catch (cause) {
    throw new Error(`${file.name} is not JSON: ${cause}`, { cause });
  }
}
