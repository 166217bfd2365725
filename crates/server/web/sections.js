// Draws a report's sections. The server lays every report out; nothing here knows a type of job.

import { ask, saveText } from "./api.js";
import { columns, meter, picture, shares } from "./charts.js";
import { box, button, card, code, count, duration, element, link, note, percent, present, scaled, tiles } from "./dom.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{kind: string, value: Json}} Cell */

/** How many groups, such as the steps of a scenario, are drawn at a time. */
const GROUPS_AT_A_TIME = 200;

/** @type {Record<string, string>} */
const COLORS = {
  neutral: "#adb5bd",
  good: "#2f9e44",
  info: "#4c6ef5",
  notice: "#f2b705",
  warning: "#f08c00",
  odd: "#ae3ec9",
  bad: "#e03131",
  severe: "#862e2e",
  unknown: "#495057",
};

/** @type {Record<string, (value: number) => string>} */
const NUMBERS = { count, gas: count, gas_change: count, bytes: (size) => scaled(size, "B"), share: percent, seconds: duration };

/** @type {(cell: Cell) => Node | string} */
function cellOf({ kind, value }) {
  switch (kind) {
    case "empty":
      return "–";
    case "text":
      return value;
    case "code":
      return code(value);
    case "address":
      return link("contracts", value);
    case "transaction":
      return link("transactions", `${value.block}:${value.index}`);
    case "block":
      return link("blocks", value);
    case "old":
      return element("del", {}, code(value));
    case "new":
      return element("ins", {}, code(value));
    case "badge":
      return element("span", { className: `badge ${value.tone}` }, value.text);
    case "line":
      return element("span", {}, ...value.map(cellOf));
    default:
      return NUMBERS[kind](value);
  }
}

/** @type {(parts: Json[]) => import("./charts.js").Part[]} */
const partsOf = (parts) => parts.map(({ label, value, tone }) => ({ label, value: value.value, color: COLORS[tone] }));

/** @type {(section: Json) => HTMLElement} */
function tableOf({ headings, rows, shown_rows, total_rows, bar_column }) {
  /** @type {Cell[][]} */
  const all = rows;
  const longest = bar_column === null ? 0 : all.reduce((most, row) => Math.max(most, row[bar_column].value), 1);
  const styles = all[0].map((_, column) => ({ className: all.some((row) => row[column].kind in NUMBERS) ? "number" : "" }));
  const head = element("tr", {}, ...headings.map((/** @type {string} */ text, /** @type {number} */ column) => element("th", styles[column], text)));
  const line = (/** @type {Cell[]} */ row) =>
    element(
      "tr",
      {},
      ...row.map((cell, column) => element("td", styles[column], cellOf(cell))),
      bar_column !== null && element("td", { className: "bar" }, meter(row[bar_column].value / longest)),
    );
  const node = box("");
  /** @type {(shown: number) => void} */
  const show = (shown) =>
    node.replaceChildren(
      ...present([
        element("table", {}, head, ...all.slice(0, shown).map(line)),
        shown < total_rows && note(`The first ${count(shown)} of ${count(total_rows)}.`),
        shown < all.length && box("actions", button(`Show ${count(all.length)}`, () => show(all.length))),
      ]),
    );
  show(shown_rows);
  return node;
}

/** @type {(section: Json) => Child[]} */
function contentOf(section) {
  switch (section.kind) {
    case "table":
      return section.rows.length > 0 ? [tableOf(section)] : [];
    case "shares":
      return [shares(partsOf(section.parts), NUMBERS[section.parts[0].value.kind])];
    case "histogram": {
      const points = section.columns.map((/** @type {Json} */ { label, parts }) => ({ label, parts: partsOf(parts) }));
      return [columns(points, NUMBERS[section.columns[0].parts[0].value.kind])];
    }
    case "picture":
      return [picture(section.svg)];
    case "note":
      return section.lines.map((/** @type {Cell} */ line) => element("p", { className: "sentence" }, cellOf(line)));
    case "files":
      return [box("actions", ...section.files.map((/** @type {Json} */ { label, name, content }) => button(label, () => saveText(content, name))))];
    case "group":
      return inBatches(section.sections, (inner) => [inner.title && element("h3", {}, titleOf(inner)), ...contentOf(inner)]);
    default:
      return [];
  }
}

/** @type {(section: Json) => Child} */
const titleOf = ({ title }) => (typeof title === "string" ? title : cellOf(title));

/**
 * The first sections, and a button that puts the next ones in its own place.
 * @type {(sections: Json[], draw: (section: Json) => Child[]) => Child[]}
 */
function inBatches(sections, draw) {
  const rest = sections.slice(GROUPS_AT_A_TIME);
  const more = box("actions", button(`Show the next of ${count(rest.length)} more`, () => more.replaceWith(...present(inBatches(rest, draw)))));
  return [...sections.slice(0, GROUPS_AT_A_TIME).flatMap(draw), rest.length > 0 && more];
}

/**
 * All figures of a report as one row of tiles. One that two sentences have is shown once.
 * @type {(sections: Json[]) => HTMLElement}
 */
function tilesOf(sections) {
  const figures = sections.flatMap(({ phrases }) => phrases ?? []).filter(({ kind }) => kind === "figure");
  return tiles([...new Map(figures.map(({ label, value }) => [label || "time", String(cellOf(value))]))]);
}

/** @type {(id: number | string) => Promise<Child[]>} */
export async function reportOf(id) {
  /** @type {{sections: Json[]}} */
  const { sections } = await ask(`v1/jobs/${id}/report`);
  const others = sections.filter(({ kind }) => kind !== "figures");
  return [tilesOf(sections), ...inBatches(others, (section) => (section.title ? [card(titleOf(section), ...contentOf(section))] : contentOf(section)))];
}
