// The controls of a draft's entries, and of its lists.

import { labelled, select, stepper, textInput, tool } from "../base/controls.js";
import { arrange, box, once } from "../base/dom.js";
import { describe, labelOf } from "./entries.js";

/** @import { Entry } from "./entries.js" */
/** @import { Keys } from "./keys.js" */

/**
 * The control that stands for each entry, account and contract.
 * @type {WeakMap<object, HTMLInputElement>}
 */
export const controls = new WeakMap();

/**
 * Tells the editor that the draft has changed.
 * @type {(node: Element) => void}
 */
export const announce = (node) => void node.dispatchEvent(new Event("input", { bubbles: true }));

/**
 * @template {string} Property
 * @param {{[key in Property]?: string}} owner
 * @param {Property} property
 * @param {string} name
 * @param {string} hint
 */
export function boundInput(owner, property, name, hint) {
  const input = textInput(name, { value: owner[property] ?? "", placeholder: hint });
  input.oninput = () => (owner[property] = input.value);
  if (!controls.has(owner)) controls.set(owner, input);
  return input;
}

/**
 * Some items, each drawn once. They can be added to, moved and removed in place.
 * @template {object} Item
 */
export class ItemList {
  /**
   * @param {string} className
   * @param {Item[]} items
   * @param {(item: Item, list: ItemList<Item>) => Element} draw
   */
  constructor(className, items, draw) {
    this.items = items;
    this.node = box(className);
    this.nodeOf = once((/** @type {Item} */ item) => draw(item, this));
    arrange(this.node, items.map(this.nodeOf));
  }

  changed() {
    arrange(this.node, this.items.map(this.nodeOf));
    announce(this.node);
  }

  /** @param {Item} item */
  add(item) {
    this.items.push(item);
    this.changed();
    this.nodeOf(item).querySelector("input")?.focus();
  }

  /** @param {(item: Item) => boolean} isUnwanted */
  remove(isUnwanted) {
    this.items.splice(0, Infinity, ...this.items.filter((item) => !isUnwanted(item)));
    this.changed();
  }

  /**
   * @param {Item} item
   * @param {string} noun
   */
  remover(item, noun) {
    return tool("✕", `Remove this ${noun}`, () => this.remove((other) => other === item));
  }

  /**
   * The buttons that move and remove an item.
   * @param {Item} item
   * @param {string} noun
   */
  tools(item, noun) {
    const move = (/** @type {number} */ by) => {
      const from = this.items.indexOf(item);
      this.items.splice(Math.max(0, from + by), 0, ...this.items.splice(from, 1));
      this.changed();
    };
    return box(
      "tools",
      stepper("↑", `Move this ${noun} up`, () => move(-1)),
      stepper("↓", `Move this ${noun} down`, () => move(1)),
      this.remover(item, noun),
    );
  }
}

/** @type {(entry: Entry, keys: Keys, list: ItemList<Entry>) => HTMLElement} */
function entryNode(entry, keys, list) {
  const { hint, named, suggests } = describe(keys, entry.key);
  const label = entry.label ?? labelOf(entry.key);
  const name = named && boundInput(entry, "name", named[0], named[1]);
  const text = boundInput(entry, "text", label, hint);
  if (suggests) (name ?? text).setAttribute("list", suggests);
  return box(
    `entry ${named ? "named" : ""}`,
    name && labelled(`${label}: ${named[0]}`, name),
    labelled(named ? (entry.key.startsWith("expect") ? "is" : "to") : label, text),
    !entry.isOptional && list.remover(entry, label),
  );
}

/**
 * Some entries, and a menu that adds any other key.
 * @param {Entry[]} entries
 * @param {Keys} keys
 */
export function entryList(entries, keys) {
  const list = new ItemList("entries", entries, (entry, own) => entryNode(entry, keys, own));
  const options = Object.keys(keys).map((key) => /** @type {[string, string]} */ ([key, labelOf(key)]));
  const menu = select("add", [["", "Add…"], ...options]);
  menu.ariaLabel = "Add a key";
  menu.className = "menu";
  menu.onchange = () => {
    const key = menu.value;
    menu.value = "";
    const given = !keys[key].isList && !keys[key].named && entries.find((entry) => entry.key === key);
    if (given) controls.get(given)?.focus();
    else list.add({ key, text: "" });
  };
  return { list, menu };
}
