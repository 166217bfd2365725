// Bytes, a word on each line.

import { element } from "../base/dom.js";

const WORD_DIGITS = 64;
const SELECTOR_DIGITS = 8;

/**
 * Nothing, if there are none.
 * @type {(hex: string) => HTMLElement | null}
 */
export function hexDump(hex) {
  const digits = hex.slice(2);
  if (!digits) return null;
  const start = digits.length % WORD_DIGITS === 0 ? 0 : SELECTOR_DIGITS;
  const lines = start > 0 ? [`0x${digits.slice(0, start)}`] : [];
  for (let at = start; at < digits.length; at += WORD_DIGITS) lines.push(digits.slice(at, at + WORD_DIGITS));
  return element("pre", { className: "hex" }, lines.join("\n"));
}
