// Building the page. Strings only ever become text nodes, so nothing from the chain can be markup.

/** @typedef {Node | string | null | undefined | false} Child */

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

/** @type {(children: Child[]) => (Node | string)[]} */
export const present = (children) => children.flatMap((child) => (child ? [child] : []));

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const box = (className, ...children) => element("div", { className }, ...children);

/** @type {(title: Child, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) =>
  element("section", { className: "card" }, element("h2", {}, title), ...children);

/** @type {(text: string) => HTMLElement} */
export const note = (text) => element("p", { className: "faint" }, text);

/** @type {(text: string) => HTMLElement} */
export const code = (text) => element("code", {}, text);

/** @type {(name: string) => HTMLElement} */
export const badge = (name) => element("span", { className: `badge ${name}` }, words(name));

/** @type {(label: string, onclick: () => unknown) => HTMLElement} */
export const button = (label, onclick) => element("button", { type: "button", onclick }, label);

/** @type {(view: string, key: string | number, label?: Child) => HTMLElement} */
export const link = (view, key, label) =>
  element("a", { href: `#/${view}/${key}`, title: String(key) }, label ?? code(brief(String(key))));

/** @type {(figures: [string, string][]) => HTMLElement} */
export const tiles = (figures) =>
  box("tiles", ...figures.map(([label, value]) => box("card", element("span", {}, label), element("strong", {}, value))));

/** @type {(pairs: [string, Child][]) => HTMLElement} */
export const facts = (pairs) =>
  element("dl", {}, ...pairs.flatMap(([label, value]) => (value ? [element("dt", {}, label), element("dd", {}, value)] : [])));

/**
 * Numbers are grouped and aligned to the right, and so are their headings.
 * @param {string[]} headings
 * @param {(Child | number)[][]} rows
 */
export function table(headings, rows) {
  const style = (/** @type {number} */ column) => ({ className: typeof rows[0]?.[column] === "number" ? "number" : "" });
  const line = (/** @type {"th" | "td"} */ tag, /** @type {(Child | number)[]} */ cells) =>
    element("tr", {}, ...cells.map((cell, column) => element(tag, style(column), typeof cell === "number" ? count(cell) : cell)));
  return element("table", {}, line("th", headings), ...rows.map((cells) => line("td", cells)));
}

/** @type {(differences: Record<string, string>[], sides?: string[]) => HTMLElement} */
export const differenceTable = (differences, sides = ["Recorded", "Replayed"]) =>
  table(
    ["Field", ...sides],
    differences.map(({ field, recorded, replayed }) => [code(field), element("del", {}, code(recorded)), element("ins", {}, code(replayed))]),
  );

/** @type {(name: string) => string} */
export const words = (name) => name.replaceAll("_", " ");

/** @type {(hex: string) => string} */
export const brief = (hex) => (hex.length > 22 ? `${hex.slice(0, 10)}…${hex.slice(-6)}` : hex);

/** @type {(value: number | bigint) => string} */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });

/** @type {(share: number) => string} */
export function percent(share) {
  // One mismatch in a million must not round to none.
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
}

/** @type {(value: number, unit: string) => string} */
export function scaled(value, unit) {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(value) / 3)));
  const digits = (value / 1000 ** power).toLocaleString("en", { maximumSignificantDigits: 3 });
  return `${digits} ${["", "k", "M", "G", "T", "P"][power]}${unit}`;
}

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [length, name] = units.find(([length]) => seconds >= length) ?? [0.001, "ms"];
  return `${(seconds / length).toLocaleString("en", { maximumSignificantDigits: 3 })} ${name}`;
}
