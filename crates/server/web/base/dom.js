// Building the page. Strings only ever become text nodes, so nothing from the chain can be markup.

/** @typedef {Node | string | null | undefined | false} Child */

/** @type {(children: Child[]) => (Node | string)[]} */
export const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const box = (className, ...children) => element("div", { className }, ...children);

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const span = (className, ...children) => element("span", { className }, ...children);

/** @type {(title: Child, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) =>
  element("section", { className: "card" }, element("h2", {}, title), ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => element("p", { className: "faint" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const code = (...children) => element("code", {}, ...children);

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "neutral") => span(`badge ${tone}`, text);

/** @type {(figures: [string, Child][]) => HTMLElement} */
export const tiles = (figures) =>
  box("tiles", ...figures.map(([label, value]) => box("card", element("strong", {}, value), span("faint", label))));

/** @type {(pairs: [string, Child][]) => HTMLElement} */
export const facts = (pairs) =>
  element(
    "dl",
    {},
    ...pairs.flatMap(([label, value]) => (value ? [element("dt", {}, label), element("dd", {}, value)] : [])),
  );

/** @type {(parent: Element, ...children: Child[]) => void} */
export const fill = (parent, ...children) => parent.replaceChildren(...present(children));

/**
 * Text that stays the same is left alone, so that it stays selected.
 * @type {(node: Node, text: string) => void}
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Gives a parent these children. Those that it has already are not taken out, and so keep a click
 * that is under way, and the focus.
 * @type {(parent: Element, children: Element[]) => void}
 */
export function arrange(parent, children) {
  const focused = document.activeElement;
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus();
}

/**
 * Makes an element for each item only once.
 * @template {object} Item
 * @param {(item: Item) => Element} draw
 * @returns {(item: Item) => Element}
 */
export function once(draw) {
  /** @type {WeakMap<Item, Element>} */
  const drawn = new WeakMap();
  return (item) => drawn.getOrInsertComputed(item, draw);
}
