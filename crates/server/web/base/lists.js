// Tables, and long lists of which only the start is drawn.

import { button } from "./controls.js";
import { box, element, present, setText } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */

/** @typedef {Child | number} Value A number is grouped, and aligned to the right. */

const AT_A_TIME = 200;

/** @type {(tag: "th" | "td", values: Value[], isNumber: (column: number) => boolean) => HTMLTableRowElement} */
function rowOf(tag, values, isNumber) {
  const cells = values.map((value, column) =>
    element(tag, { className: isNumber(column) ? "number" : "" }, typeof value === "number" ? count(value) : value),
  );
  return element("tr", {}, ...cells);
}

/** A table that rows can be added to. It scrolls sideways where it does not fit. */
export class Grid {
  body = element("tbody", {});

  /**
   * @param {string[]} headings
   * @param {(column: number) => boolean} isNumber
   */
  constructor(headings, isNumber) {
    this.isNumber = isNumber;
    const head = headings.length > 0 && element("thead", {}, rowOf("th", headings, isNumber));
    this.node = box("scroller", element("table", {}, head, this.body));
  }

  /** @param {Value[]} values */
  row(values) {
    return rowOf("td", values, this.isNumber);
  }
}

/**
 * Draws the first items into `parent`. Returns the button that draws more, while there are any.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item, position: number) => Child[]} draw
 * @param {number} [atFirst]
 */
export function inBatches(parent, items, draw, atFirst = AT_A_TIME) {
  let drawn = 0;
  const more = button("More", () => extend(AT_A_TIME));
  const actions = box("actions", more);
  /** @param {number} batch */
  function extend(batch) {
    const nodes = items.slice(drawn, drawn + batch).flatMap((item, offset) => draw(item, drawn + offset));
    parent.append(...present(nodes));
    drawn += batch;
    actions.hidden = drawn >= items.length;
    setText(more, `More (${count(items.length - drawn)} left)`);
  }
  extend(atFirst);
  return actions;
}

/**
 * @template Item
 * @param {string[]} headings
 * @param {Item[]} items
 * @param {(item: Item) => Value[]} valuesOf
 * @param {{atFirst?: number, isNumber?: (column: number) => boolean}} [options]
 */
export function table(headings, items, valuesOf, { atFirst, isNumber } = {}) {
  const first = items.length > 0 ? valuesOf(items[0]) : [];
  const grid = new Grid(headings, isNumber ?? ((column) => typeof first[column] === "number"));
  return box(
    "",
    grid.node,
    inBatches(grid.body, items, (item) => [grid.row(valuesOf(item))], atFirst),
  );
}
