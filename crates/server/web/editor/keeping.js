// Keeping the draft in the browser, and those that it has replaced.

import { showFailure } from "../base/alerts.js";
import { parseExactly } from "../base/json.js";

/** @import { Draft } from "./draft.js" */

/** @typedef {{"draft": Draft, "earlier drafts": Draft[]}} Kept The earlier ones have the latest first. */

const EARLIER_DRAFTS = 10;

/**
 * What did not fit into the browser's storage lasts as long as the page.
 * @type {Partial<Kept>}
 */
const inMemory = {};

/** @type {<Slot extends keyof Kept>(slot: Slot) => Kept[Slot] | undefined} */
export function kept(slot) {
  const text = localStorage.getItem(slot);
  return inMemory[slot] ?? (text ? /** @type {never} */ (parseExactly(text)) : undefined);
}

/** @type {<Slot extends keyof Kept>(slot: Slot, value: Kept[Slot]) => void} */
export function keep(slot, value) {
  try {
    localStorage.setItem(slot, JSON.stringify(value));
    delete inMemory[slot];
  } catch {
    localStorage.removeItem(slot);
    inMemory[slot] = value;
    showFailure(`The browser has no room to keep the ${slot}. Download what you need before you close this page.`);
  }
}

/**
 * Only a draft that has been edited is worth keeping. Any other can be opened again.
 * @type {(draft: Draft) => void}
 */
export function replaceDraft(draft) {
  const current = kept("draft");
  if (current?.isEdited) keep("earlier drafts", [current, ...(kept("earlier drafts") ?? [])].slice(0, EARLIER_DRAFTS));
  keep("draft", draft);
}

/** Brings back the latest of the earlier drafts. The current one goes last, so that each comes in turn. */
export function restoreDraft() {
  const [latest, ...others] = kept("earlier drafts") ?? [];
  const current = kept("draft");
  if (!latest) return current;
  keep("earlier drafts", current?.isEdited ? [...others, current] : others);
  keep("draft", latest);
  return latest;
}
