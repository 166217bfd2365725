// What one job has made of one transaction, above that transaction as it was recorded.

import { messageOf } from "../base/alerts.js";
import { card, element, facts, note } from "../base/dom.js";
import { words } from "../base/format.js";
import { link } from "../base/links.js";
import { aboutServer, askExactly, Refusal } from "../base/server.js";
import { comparison } from "../transaction/comparison.js";
import { inspect, recorded } from "../transaction/view.js";
import { readJob } from "./standing.js";
import { wholeValue } from "./values.js";

/** @import { Json, TransactionRow } from "../api.js" */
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
  /** @type {(entries: [string, Json][]) => HTMLElement} */
  const list = (entries) => facts(entries.map(([name, value]) => [words(name), wholeValue(value)]));
  const nodes = [
    Object.assign(list(columns.filter((column) => !isLong(column))), { className: "paired" }),
    list(columns.filter(isLong)),
  ];
  if (left_out.length > 0) nodes.push(note(`Too long to show: ${left_out.join(", ")}. The job's downloads have it.`));
  return nodes;
}

/** @type {View} */
export async function rowView(_, key, tx) {
  const [about, job] = await Promise.all([aboutServer(), readJob(key)]);
  const main = about.job_types.find(({ name }) => name === job.type)?.main_columns ?? [];
  /** @type {TransactionRow | Refusal} */
  const found = await /** @type {Promise<TransactionRow>} */ (askExactly(`v1/jobs/${key}/row?tx=${tx}`)).catch(
    (error) => {
      if (error instanceof Refusal) return error;
      throw error;
    },
  );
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
  return [
    element(
      "h1",
      {},
      `Transaction ${decodeURIComponent(tx)} in job ${job.id}`,
      link(`jobs/${job.id}`, `${job.type} report`),
    ),
    job.summary && note(job.summary),
    card("Its result in this job", ...(hasRow ? rowOf(found, main) : [note(found.message)])),
    ...history,
  ];
}
