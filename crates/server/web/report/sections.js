// Draws a report's sections. The server lays every report out; nothing here knows a type of job.

import { button } from "../base/controls.js";
import { box, card, element, note, tiles } from "../base/dom.js";
import { count } from "../base/format.js";
import { inBatches, table } from "../base/lists.js";
import { ask, save } from "../base/server.js";
import { cellOf, isNumeric, magnitude, pathOf } from "./cells.js";
import { columns, meter, picture, shares } from "./charts.js";

/** @import { Cell, Layout, Section, Table } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { RowsOf } from "./cells.js" */

/** @type {(section: Table, job: RowsOf) => Child[]} */
function tableOf({ headings, rows, shown_rows, total_rows, bar_column }, job) {
  if (rows.length === 0) return [];
  const longest = bar_column === null ? 0 : rows.reduce((most, row) => Math.max(most, magnitude(row[bar_column])), 1);
  /** @type {<Item>(items: Item[], bar: Item) => Item[]} */
  const withBar = (items, bar) => (bar_column === null ? items : items.toSpliced(bar_column + 1, 0, bar));
  const hasNumbers = (/** @type {number} */ column) => rows.some((row) => isNumeric(row[column]));
  const numeric = withBar([...rows[0].keys()].map(hasNumbers), false);
  /** @type {(row: Cell[]) => Child[]} */
  const valuesOf = (row) => {
    const values = row.map((cell) => cellOf(cell, job));
    if (bar_column === null) return values;
    return withBar(values, meter(magnitude(row[bar_column]) / longest, pathOf(row[bar_column], job)));
  };
  const options = { atFirst: Math.min(shown_rows, 200), isNumber: (/** @type {number} */ column) => numeric[column] };
  return [
    table(headings.length === 0 ? headings : withBar(headings, ""), rows, valuesOf, options),
    rows.length < total_rows && note(`The report keeps the first ${count(rows.length)} of ${count(total_rows)}.`),
  ];
}

/** @type {(section: Section, job: RowsOf) => Child[]} */
function contentOf(section, job) {
  switch (section.kind) {
    case "figures":
      return [tilesOf([section], job)];
    case "table":
      return tableOf(section, job);
    case "shares":
      return [shares(section.parts, job)];
    case "histogram":
      return [columns(section.columns, job)];
    case "picture":
      return [picture(section.svg, job)];
    case "note":
      return section.lines.map((line) => element("p", { className: "sentence" }, cellOf(line, job)));
    case "files":
      return [
        box("actions", ...section.files.map(({ label, name, content }) => button(label, () => save(content, name)))),
      ];
    case "group": {
      const body = box("");
      const more = inBatches(body, section.sections, (inner) => {
        const title = titleOf(inner, job);
        return [title && element("h3", {}, title), ...contentOf(inner, job)];
      });
      return [body, more];
    }
  }
}

/** @type {(section: Section, job: RowsOf) => Child} */
function titleOf(section, job) {
  if (!("title" in section)) return null;
  return typeof section.title === "string" ? section.title : cellOf(section.title, job);
}

/**
 * All figures as one row of tiles. One that two sentences have is shown once.
 * @type {(sections: Section[], job: RowsOf) => HTMLElement}
 */
function tilesOf(sections, job) {
  const phrases = sections.flatMap((section) => (section.kind === "figures" ? section.phrases : []));
  const figures = phrases.filter((phrase) => phrase.kind === "figure");
  return tiles([...new Map(figures.map(({ label, value }) => [label || "time", cellOf(value, job)]))]);
}

/**
 * Notes that follow each other stand together.
 * @type {(sections: Section[]) => Section[][]}
 */
function intoCards(sections) {
  /** @type {Section[][]} */
  const cards = [];
  for (const section of sections) {
    const last = cards.at(-1);
    if (section.kind === "note" && last?.[0].kind === "note") last.push(section);
    else cards.push([section]);
  }
  return cards;
}

/**
 * Nothing, if the job has no report.
 * @type {(id: number) => Promise<Child[]>}
 */
export async function reportOf(id) {
  /** @type {Layout} */
  const { sections, has_rows } = await ask(`v1/jobs/${id}/report`);
  if (sections.length === 0) return [];
  const job = has_rows ? id : undefined;
  const body = box("stack");
  const more = inBatches(body, intoCards(sections.filter(({ kind }) => kind !== "figures")), (group) => {
    const title = titleOf(group[0], job);
    const content = group.flatMap((section) => contentOf(section, job));
    return [title ? card(title, ...content) : box("remarks", ...content)];
  });
  return [tilesOf(sections, job), body, more];
}
