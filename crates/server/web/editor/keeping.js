// Keeping the draft in the browser, and the one that it has replaced.

import { showFailure } from "../base/alerts.js";
import { parseExactly } from "../base/json.js";

/** @import { Draft } from "./draft.js" */

/** @typedef {"draft" | "earlier draft"} Slot */

/**
 * What did not fit into the browser's storage lasts as long as the page.
 * @type {Map<Slot, Draft>}
 */
const inMemory = new Map();

/** @type {(slot: Slot) => Draft | undefined} */
export function kept(slot) {
  const text = localStorage.getItem(slot);
  return inMemory.get(slot) ?? (text ? /** @type {Draft} */ (/** @type {unknown} */ (parseExactly(text))) : undefined);
}

/** @type {(slot: Slot, draft: Draft) => void} */
export function keep(slot, draft) {
  try {
    localStorage.setItem(slot, JSON.stringify(draft));
    inMemory.delete(slot);
  } catch {
    localStorage.removeItem(slot);
    inMemory.set(slot, draft);
    showFailure(`The ${slot} is too large for the browser to keep. Download it before you close this page.`);
  }
}
