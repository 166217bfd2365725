// What one job has made of one block, or of one transaction, above that transaction as it was recorded.

import { messageOf } from "../base/alerts.js";
import { box, card, element, facts, note } from "../base/dom.js";
import { words } from "../base/format.js";
import { link, linkButton } from "../base/links.js";
import { aboutServer, askExactly, Refusal } from "../base/server.js";
import { comparison } from "../transaction/comparison.js";
import { inspect, recorded } from "../transaction/view.js";
import { readJob } from "./standing.js";
import { wholeValue, withTransactions } from "./values.js";

/** @import { Job, Json, TransactionRow } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { View } from "../base/router.js" */

/** The transaction's own card has these. */
const TOLD_BELOW = ["index", "hash", "sender", "kind"];

/** @type {(value: Json) => boolean} */
const isEmpty = (value) => value === null || (Array.isArray(value) && value.length === 0);

/** @type {(found: TransactionRow, main: string[]) => HTMLElement[]} */
function rowOf({ row, left_out }, main) {
  const told = "index" in row ? ["block", ...TOLD_BELOW] : [];
  const columns = Object.entries(row).filter(([name, value]) => !told.includes(name) && !isEmpty(value));
  columns.sort(([one], [other]) => Number(main.includes(other)) - Number(main.includes(one)));
  const isLong = (/** @type {[string, Json]} */ [, value]) => JSON.stringify(value).length > 50;
  /** @type {(value: Json) => Node | string} */
  const valueOf = (value) => wholeValue(Array.isArray(value) ? value.map((it) => withTransactions(it, row)) : value);
  /** @type {(entries: [string, Json][]) => HTMLElement} */
  const list = (entries) => facts(entries.map(([name, value]) => [words(name), valueOf(value)]));
  const nodes = [
    Object.assign(list(columns.filter((column) => !isLong(column))), { className: "paired" }),
    list(columns.filter(isLong)),
  ];
  if (left_out.length > 0) nodes.push(note(`Too long to show: ${left_out.join(", ")}. The job's downloads have it.`));
  return nodes;
}

/**
 * The job, with its row for a transaction and that row's card.
 * @type {(key: string, tx: string) => Promise<{job: Job, found: TransactionRow | Refusal, result: HTMLElement}>}
 */
async function resultOf(key, tx) {
  const [about, job] = await Promise.all([aboutServer(), readJob(key)]);
  const main = about.job_types.find(({ name }) => name === job.type)?.main_columns ?? [];
  /** @type {TransactionRow | Refusal} */
  const found = await /** @type {Promise<TransactionRow>} */ (askExactly(`v1/jobs/${key}/row?tx=${tx}`)).catch(
    (error) => {
      if (error instanceof Refusal) return error;
      throw error;
    },
  );
  if (found instanceof Refusal) return { job, found, result: card("Its result in this job", note(found.message)) };
  const title = "index" in found.row ? "Its result in this job" : "The block's result in this job";
  return { job, found, result: card(title, ...rowOf(found, main)) };
}

/** @type {(subject: string, job: Job) => Child[]} */
const headOf = (subject, job) => [
  element("h1", {}, `${subject} in job ${job.id}`, link(`jobs/${job.id}`, `${job.type} report`)),
  job.summary && note(job.summary),
];

/** @type {View} */
export async function blockRowView(_, key, number) {
  const { job, result } = await resultOf(key, `${number}:0`);
  return [
    ...headOf(`Block ${number}`, job),
    result,
    box("actions", linkButton(`blocks/${number}`, "Its transactions")),
  ];
}

/** @type {View} */
export async function rowView(_, key, tx) {
  const { job, found, result } = await resultOf(key, tx);
  const hasRow = !(found instanceof Refusal);
  // The row outlasts its block, which may have been deleted since.
  const inspection = await inspect(tx).catch(messageOf);
  const history =
    typeof inspection === "string"
      ? [card("Its record cannot be shown", note(inspection))]
      : [
          hasRow && found.what_if && (await comparison(inspection, found.what_if, `job ${job.id}`)),
          element("h2", { className: "part" }, "As it was recorded"),
          ...(await recorded(inspection)),
        ];
  return [...headOf(`Transaction ${decodeURIComponent(tx)}`, job), result, ...history];
}
