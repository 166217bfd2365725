// A job's rows, filtered and in pages.

import { messageOf } from "../base/alerts.js";
import { checkbox, form, labelled, textInput } from "../base/controls.js";
import { box, card, code, element, fill, note, setText } from "../base/dom.js";
import { count, counted, words } from "../base/format.js";
import { textOf } from "../base/json.js";
import { link, transactionLink } from "../base/links.js";
import { Grid } from "../base/lists.js";
import { paged } from "../base/paging.js";
import { aboutServer, askExactly } from "../base/server.js";
import { matchingItems, soughtWords } from "./matching.js";
import { readJob } from "./standing.js";
import { briefValue, isNumber } from "./values.js";

/** @import { Job, JsonObject, RowPage } from "../api.js" */
/** @import { View } from "../base/router.js" */

const PLACE = ["block", "index"];

/** @type {(row: JsonObject, job: number) => HTMLElement} */
function placeOf({ block, index }, job) {
  if (index === undefined) return link(`jobs/${job}/blocks/${textOf(block)}`, textOf(block));
  return transactionLink({ block: Number(block), index: Number(index) }, job);
}

/** @type {(job: Job, filter: string, columns: string[]) => Promise<HTMLElement>} */
async function listOf(job, filter, columns) {
  const sought = soughtWords(filter);
  const fetched = [...new Set([...columns, ...sought.keys()])];
  const shown = fetched.filter((name) => !PLACE.includes(name));
  /** @type {(row: JsonObject, name: string) => Node | string} */
  const valueOf = (row, name) => matchingItems(row, name, sought.get(name)) ?? briefValue(row[name]);
  const holder = box("");
  /** @type {Grid | undefined} */
  let grid;
  let total = 0;

  /** @param {JsonObject[]} rows */
  function add(rows) {
    if (rows.length === 0) return;
    const headings = [columns.includes("index") ? "transaction" : "block", ...shown.map(words)];
    const numeric = [false, ...shown.map((name) => rows.some((row) => isNumber(row[name])))];
    const own = (grid ??= new Grid(headings, (column) => numeric[column]));
    own.body.append(...rows.map((row) => own.row([placeOf(row, job.id), ...shown.map((name) => valueOf(row, name))])));
    if (!holder.firstChild) holder.append(own.node);
  }

  const list = paged({
    start: 0,
    async fetch(from, limit) {
      const query = new URLSearchParams({ where: filter, columns: fetched.join(), from: `${from}`, limit: `${limit}` });
      /** @type {RowPage} */
      const page = await askExactly(`v1/jobs/${job.id}/rows?${query}`);
      total = page.total;
      return page;
    },
    add,
    describe(found, next) {
      if (next === null) return `${counted(found, "row")} of the job's ${count(total)}.`;
      return `${counted(found, "row")} so far, among the first ${count(next)} of the job's ${count(total)}.`;
    },
    isWanted: () => holder.isConnected,
  });
  await list.begin();
  const whole = `the whole ${columns.includes("index") ? "transaction" : "block"}`;
  const scope = `${[...sought.keys()].map(words).join(", ")}: only what matches. The other columns are of ${whole}.`;
  return box("", holder, list.footer, sought.size > 0 && note(scope));
}

/** @type {(job: Job) => HTMLElement | false} */
function incompleteness({ status, rows }) {
  if (rows.dropped > 0) return note(`${counted(rows.dropped, "more row")} did not fit the server's limit of size.`);
  return (
    status !== "succeeded" && note("The job has not run to its end, so these are only the rows up to where it got.")
  );
}

/** @type {View} */
export async function rowsView(page, key) {
  const [about, job] = await Promise.all([aboutServer(), readJob(key)]);
  const { columns = [], main_columns = [] } = about.job_types.find(({ name }) => name === job.type) ?? {};
  const input = textInput("where", { value: page.query.get("where") ?? "", ariaLabel: "Filter" });
  const problem = element("p", { className: "error", role: "status" });
  const results = box("");
  let latest = 0;

  async function apply() {
    page.remember("where", input.value.trim());
    await show();
  }

  async function show() {
    const request = ++latest;
    const wanted = page.query.has("all") || main_columns.length === 0 ? columns : main_columns;
    const list = await listOf(job, page.query.get("where") ?? "", wanted).catch(messageOf);
    if (request !== latest) return;
    setText(problem, typeof list === "string" ? list : "");
    fill(results, typeof list !== "string" && list);
  }

  const all = checkbox("all", page.query.has("all"), (isOn) => {
    page.remember("all", isOn ? "1" : "");
    show();
  });
  const help = element(
    "details",
    {},
    element("summary", {}, "How to filter"),
    element(
      "p",
      {},
      "Join conditions with ",
      code("and"),
      ". Each has a column, one of ",
      code("= != < <= > >= has"),
      ", and a value, ",
      code("null"),
      " or ",
      code("a|b"),
      ".",
    ),
    element("p", {}, "The columns are ", code(columns.join(", ")), "."),
  );
  await show();
  return [
    element("h1", {}, `Rows of job ${job.id}`, link(`jobs/${job.id}`, `${job.type} report`)),
    job.summary && note(job.summary),
    card(
      "Only the rows where",
      form("Filter", apply, (submit) => [box("inline", input, submit, labelled("all columns", all)), problem, help]),
    ),
    card("Rows", incompleteness(job), results),
  ];
}
