// A list that the server gives a page at a time.

import { button } from "./controls.js";
import { box, note, setText } from "./dom.js";

/** @import { Paged } from "../api.js" */

const PAGE = 100;

/**
 * A search may end a page early, so this asks until it has a whole one.
 * @template Item, Cursor
 * @param {object} list
 * @param {Cursor} list.start
 * @param {(from: Cursor, limit: number) => Promise<Paged<Item, Cursor>>} list.fetch
 * @param {(items: Item[]) => void} list.add
 * @param {(found: number, next: Cursor | null) => string} list.describe
 * @param {() => boolean} list.isWanted Whether the user is still there to see it.
 */
export function paged({ start, fetch, add, describe, isWanted }) {
  /** @type {Cursor | null} */
  let next = start;
  let found = 0;
  const status = note("");
  let goal = 0;
  const more = button("More", extend);
  const footer = box("", status, box("actions", more));

  /** @param {number} limit */
  async function step(limit) {
    if (next === null) return;
    const page = await fetch(next, limit);
    add(page.results);
    found += page.results.length;
    next = page.next;
    setText(status, describe(found, next));
    more.hidden = next === null;
  }

  async function extend() {
    if (found >= goal) goal = found + PAGE;
    while (next !== null && found < goal && isWanted()) await step(goal - found);
  }

  return {
    footer,
    /** Resolves once the first answer is there. The search for the rest of the page goes on. */
    async begin() {
      goal = PAGE;
      await step(PAGE);
      if (found < goal) setTimeout(() => more.click());
    },
  };
}
