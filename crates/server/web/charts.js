import { box, count, element, percent } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{label: string, value: number, color: string}} Part */

/** @type {(share: number, color?: string, side?: "width" | "height") => HTMLElement} */
function fill(share, color, side = "width") {
  const node = box("");
  // What exists must be visible, however rare it is.
  node.style[side] = share > 0 ? `max(${share * 100}%, 2px)` : "0";
  node.style.background = color ?? "";
  return node;
}

/** @type {(share: number) => HTMLElement} */
export const meter = (share) => box("track", fill(share));

/**
 * One bar for each label, scaled to the longest.
 * @param {[Child, number][]} items
 * @param {(value: number) => string} format
 */
export function bars(items, format = count) {
  const longest = Math.max(...items.map(([, value]) => value));
  return box("bars", ...items.flatMap(([label, value]) => [box("", label), meter(value / longest), box("", format(value))]));
}

/** @type {(label: string, color: string) => HTMLElement} */
function key(label, color) {
  const swatch = element("i", {});
  swatch.style.background = color;
  return element("span", {}, swatch, label);
}

/**
 * The parts of a whole, in one bar.
 * @param {Part[]} parts
 * @param {(value: number) => string} format
 */
export function shares(parts, format = count) {
  const shown = parts.filter(({ value }) => value > 0);
  const total = shown.reduce((sum, { value }) => sum + value, 0);
  const legend = shown.map(({ label, value, color }) => key(`${label}: ${format(value)} (${percent(value / total)})`, color));
  return box("", box("track tall", ...shown.map(({ value, color }) => fill(value / total, color))), box("legend", ...legend));
}

/**
 * A stack of parts for each point, scaled to the tallest.
 * @param {{label: string, parts: Part[]}[]} points
 * @param {(value: number) => string} format
 */
export function columns(points, format = count) {
  const tallest = Math.max(...points.map(({ parts }) => parts.reduce((sum, { value }) => sum + value, 0)));
  const stacks = points.map(({ label, parts }) => {
    const title = [label, ...parts.map((part) => `${part.label}: ${format(part.value)}`)].join("\n");
    return element("div", { title }, ...parts.map(({ value, color }) => fill(value / tallest, color, "height")));
  });
  return box(
    "",
    box("axis", format(tallest)),
    box("strip", ...stacks),
    box("axis", box("", points[0].label), box("", points.at(-1)?.label)),
    box("legend", ...points[0].parts.map(({ label, color }) => key(label, color))),
  );
}

/**
 * A drawing of the server's own. Its labels are numbers, addresses and fixed names.
 * @type {(svg: string) => HTMLElement}
 */
export const picture = (svg) => box("", new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
