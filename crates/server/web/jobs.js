// The list of jobs, and one job from its first progress to its report.

import { ask, download, poll } from "./api.js";
import { meter } from "./charts.js";
import { badge, box, button, card, count, duration, element, link, note, percent, present, scaled, table, tiles } from "./dom.js";
import { reportOf } from "./sections.js";

/** @typedef {import("./api.js").Json} Json */

const PAGE = 10;

/** @type {(job: Json) => boolean} */
const isFinished = (job) => job.finished_at !== null;

/**
 * An assessment that passes has only run to its end, and may well have found broken transactions.
 * @type {(job: Json) => HTMLElement}
 */
const standing = (job) => badge(job.type === "fork" && job.verdict === "pass" ? "finished" : (job.verdict ?? job.status));

/** @type {(job: Json) => string} */
function timing(job) {
  if (isFinished(job)) return job.duration_seconds === null ? "" : duration(job.duration_seconds);
  return job.progress.seconds_left === null ? "" : `${duration(job.progress.seconds_left)} left`;
}

/** @type {(left: AbortSignal) => Promise<HTMLElement>} */
export async function jobList(left) {
  const list = box("");
  let limit = PAGE;
  const refresh = async () => {
    const { results, next } = await ask(`v1/jobs?limit=${limit}`);
    const rows = results.map((/** @type {Json} */ job) => [
      link("jobs", job.id, `#${job.id} ${job.type}${job.check ? ` (${job.check})` : ""}`),
      standing(job),
      meter(job.progress.fraction ?? 0),
      job.progress.transactions,
      timing(job),
      new Date(job.enqueued_at).toLocaleString(),
    ]);
    list.replaceChildren(rows.length > 0 ? table(["Job", "Status", "Progress", "Transactions", "Time", "Submitted"], rows) : note("None yet."));
    if (next) list.append(box("actions", button("More", () => (limit = Math.min(limit * 2, 10_000)) && refresh())));
  };
  await poll(left, 1000, refresh);
  return card("Jobs", list);
}

/** @type {(job: Json) => HTMLElement[]} */
function progressOf({ status, progress: { fraction, transactions, gas, findings, transactions_per_second, seconds_left, height } }) {
  const title = status === "enqueued" ? "Waiting for its turn" : fraction === null ? "Running" : `${percent(fraction)} done`;
  return [
    tiles([
      ["Transactions", count(transactions)],
      ["Gas", scaled(gas, "gas")],
      height === null ? ["Findings", count(findings)] : ["At block", count(height)],
      ["Rate", transactions_per_second === null ? "–" : `${count(transactions_per_second)} tx/s`],
      ["Time left", seconds_left === null ? "–" : duration(seconds_left)],
    ]),
    card(title, meter(fraction ?? 0)),
  ];
}

/** @type {(job: Json) => HTMLElement} */
function actionsOf({ id, rows, status }) {
  const isPartial = rows.dropped > 0 || status !== "succeeded";
  const [query, mark] = isPartial ? ["?partial=true", "-partial"] : ["", ""];
  const save = (/** @type {string} */ label, /** @type {string} */ extension) =>
    rows.stored > 0 &&
    button(isPartial ? `${label} (partial)` : label, () =>
      download(`v1/jobs/${id}/rows.${extension}${query}`, `job-${id}${mark}.${extension}`),
    );
  const remove = () => ask(`v1/jobs/${id}`, "DELETE").then(() => (location.hash = "#/"));
  return box("actions", save("Rows as CSV", "csv"), save("JSON Lines", "jsonl"), save("Parquet", "parquet"), button("Delete", remove));
}

/** @type {import("./main.js").View} */
export async function jobView(id, left) {
  const [heading, state, body] = [element("h1", {}), box(""), box("stack")];
  // It stays the same element, or a click could fall between two updates.
  const cancel = box("actions", button("Cancel", () => ask(`v1/jobs/${id}/cancel`, "POST")));
  await poll(left, 400, async () => {
    const job = await ask(`v1/jobs/${id}`);
    if (!heading.firstChild) heading.append(`Job ${job.id}: ${job.type}`, state, cancel);
    state.replaceChildren(standing(job));
    if (isFinished(job)) cancel.replaceWith(actionsOf(job));
    const request = JSON.stringify(job.request, (_, value) => value ?? undefined, 2);
    body.replaceChildren(
      ...present([
        job.error && card("It could not do its work", element("p", { className: "error" }, job.error.message)),
        ...(job.result ? await reportOf(id) : isFinished(job) ? [] : progressOf(job)),
        !job.result && job.rows.dropped > 0 && note(`${count(job.rows.dropped)} rows are left out, at the server's limit of size.`),
        isFinished(job) && card("Request", element("pre", {}, request)),
      ]),
    );
    return isFinished(job);
  });
  return [heading, body];
}
