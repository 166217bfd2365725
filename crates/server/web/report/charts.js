// Bars, and the server's own drawings.

import { box, element, span } from "../base/dom.js";
import { percent } from "../base/format.js";
import { link } from "../base/links.js";
import { formatLike, magnitude, pathOf } from "./cells.js";

/** @import { Part } from "../api.js" */
/** @import { RowsOf } from "./cells.js" */

/**
 * What exists must be visible, however rare it is.
 * @type {(share: number) => string}
 */
const lengthOf = (share) => (share > 0 ? `max(${share * 100}%, 3px)` : "0");

/** @type {(className: string, path: string | undefined) => HTMLElement} */
const shape = (className, path) => (path ? Object.assign(link(path), { className, tabIndex: -1 }) : box(className));

/** @type {(track: HTMLElement, share: number) => void} */
export function setMeter(track, share) {
  /** @type {HTMLElement} */ (track.firstElementChild).style.width = lengthOf(share);
}

/** @type {(share: number, path?: string) => HTMLElement} */
export function meter(share, path) {
  const track = box("track", shape("fill", path));
  setMeter(track, share);
  return track;
}

/** @type {(parts: Part[]) => number} */
const sumOf = (parts) => parts.reduce((sum, { value }) => sum + magnitude(value), 0);

/** @type {(part: Part) => string} */
const amountOf = ({ label, value }) => `${label}: ${formatLike(value, magnitude(value))}`;

/** @type {(tone: string, label: Node | string) => HTMLElement} */
const key = (tone, label) => span("", element("i", { className: `fill ${tone}` }), label);

/**
 * The parts of a whole, in one bar.
 * @type {(parts: Part[], job: RowsOf) => HTMLElement}
 */
export function shares(parts, job) {
  const total = sumOf(parts);
  const track = box("track tall");
  const legend = box("legend");
  for (const part of parts.filter(({ value }) => magnitude(value) > 0)) {
    const share = magnitude(part.value) / total;
    const text = `${amountOf(part)} (${percent(share)})`;
    const path = pathOf(part.value, job);
    const piece = Object.assign(shape(`fill ${part.tone}`, path), { title: text });
    piece.style.width = lengthOf(share);
    track.append(piece);
    legend.append(key(part.tone, path ? link(path, text) : text));
  }
  return box("", track, legend);
}

/**
 * A stack of parts for each point, scaled to the tallest.
 * @type {(points: {label: string, parts: Part[]}[], job: RowsOf) => HTMLElement}
 */
export function columns(points, job) {
  const tallest = points.reduce((most, { parts }) => Math.max(most, sumOf(parts)), 0);
  const strip = box("strip");
  for (const { label, parts } of points) {
    const stack = shape("", parts.map(({ value }) => pathOf(value, job)).find(Boolean));
    stack.title = [label, ...parts.map(amountOf)].join("\n");
    for (const { value, tone } of parts) {
      stack.appendChild(box(`fill ${tone}`)).style.height = lengthOf(magnitude(value) / tallest);
    }
    strip.append(stack);
  }
  const { parts } = points[0];
  return box(
    "",
    box("axis", formatLike(parts[0].value, tallest)),
    strip,
    box("axis", box("", points[0].label), box("", points.at(-1)?.label)),
    box("legend", ...parts.map(({ label, tone }) => key(tone, label))),
  );
}

/**
 * A drawing of the server's own. Its labels are numbers, addresses and fixed names. A shape that
 * has a filter leads to those rows.
 * @type {(svg: string, job: RowsOf) => HTMLElement}
 */
export function picture(svg, job) {
  const drawing = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  for (const group of drawing.querySelectorAll("[data-rows]")) {
    const filter = group.getAttribute("data-rows") ?? "";
    const path = pathOf({ kind: "rows", value: { cell: { kind: "empty" }, filter } }, job);
    if (!path) continue;
    const anchor = document.createElementNS("http://www.w3.org/2000/svg", "a");
    anchor.setAttribute("href", `#/${path}`);
    group.replaceWith(anchor);
    anchor.append(group);
  }
  return box("scroller picture", drawing);
}
