// One job, from its first progress to its report.

import { messageOf } from "../base/alerts.js";
import { button } from "../base/controls.js";
import { box, card, element, fill, note, setText, span, tiles } from "../base/dom.js";
import { count, counted, duration, percent, scaled } from "../base/format.js";
import { linkButton, rowsPath } from "../base/links.js";
import { go } from "../base/router.js";
import { aboutServer, ask, askExactly, download } from "../base/server.js";
import { meter, setMeter } from "../report/charts.js";
import { reportOf } from "../report/sections.js";
import { isFinished, readJob, showStanding, watch } from "./standing.js";

/** @import { Job, JobRequest } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { View } from "../base/router.js" */

const SHOWN_REQUEST_LETTERS = 20_000;

/** The figures of a running job, which are changed in place. */
class ProgressPanel {
  figures = { Transactions: span(""), Gas: span(""), Findings: span(""), Rate: span(""), "Time left": span("") };
  title = span("");
  bar = meter(0);
  node = box("stack", tiles(Object.entries(this.figures)), card(this.title, this.bar));

  /** @param {Job} job */
  update({ status, progress }) {
    const { fraction, height, transactions_per_second: rate, seconds_left: left } = progress;
    setText(this.figures.Transactions, count(progress.transactions));
    setText(this.figures.Gas, scaled(progress.gas, "gas"));
    setText(this.figures.Findings, count(progress.findings));
    setText(this.figures.Rate, rate === null ? "–" : `${count(rate)} tx/s`);
    setText(this.figures["Time left"], left === null ? "–" : duration(left));
    const done = fraction === null ? "Running" : `${percent(fraction)} done`;
    setText(this.title, status === "enqueued" ? "Waiting for its turn" : done + atHeight(height));
    setMeter(this.bar, fraction ?? 0);
  }

  /** @param {unknown} error */
  doubt(error) {
    setText(this.figures.Rate, "–");
    setText(this.figures["Time left"], "–");
    setText(this.title, `${messageOf(error)} These figures are the last that were known.`);
  }
}

/** @type {(height: number | null) => string} */
const atHeight = (height) => (height === null ? "" : `, at block ${height}`);

/** @type {(job: Job, hasReport: boolean) => HTMLElement} */
function howFar({ started_at, progress: { fraction, transactions, height } }, hasReport) {
  if (started_at === null) return card("It was canceled before it began");
  const share = fraction === null ? "" : ` at ${percent(fraction)}`;
  return card(
    `It was canceled${share}, after ${counted(transactions, "transaction")}${atHeight(height)}`,
    fraction !== null && meter(fraction),
    hasReport && note("The report covers only what it had done by then."),
  );
}

/** @type {(job: Job, hasReport: boolean) => HTMLElement} */
function downloads({ id, rows, status }, hasReport) {
  const isPartial = rows.dropped > 0 || status !== "succeeded";
  /** @type {(label: string, extension: string) => Child} */
  const saveRows = (label, extension) =>
    rows.stored > 0 &&
    button(isPartial ? `${label} (partial)` : label, () =>
      download(
        `v1/jobs/${id}/rows.${extension}?partial=${isPartial}`,
        `job-${id}${isPartial ? "-partial" : ""}.${extension}`,
      ),
    );
  return box(
    "actions",
    rows.stored > 0 && linkButton(rowsPath(id, ""), counted(rows.stored, "row")),
    hasReport && button("Report as JSON", () => download(`v1/jobs/${id}`, `job-${id}.json`)),
    saveRows("Rows as CSV", "csv"),
    saveRows("JSON Lines", "jsonl"),
    saveRows("Parquet", "parquet"),
    linkButton(`jobs?again=${id}`, "Run again"),
  );
}

/** @type {(id: number) => HTMLElement} */
function requestFold(id) {
  const text = element("pre", {});
  const fold = element("details", {}, element("summary", {}, "The whole request"), text);
  const read = async () => {
    /** @type {JobRequest} */
    const { request } = await askExactly(`v1/jobs/${id}`);
    const json = JSON.stringify(request, (_, value) => value ?? undefined, 2);
    const isCut = json.length > SHOWN_REQUEST_LETTERS;
    return isCut ? `${json.slice(0, SHOWN_REQUEST_LETTERS)}\n… The report's JSON has the rest.` : json;
  };
  fold.ontoggle = async () => fold.open && setText(text, await read().catch(messageOf));
  return fold;
}

/** @type {(job: Job) => Promise<Child[]>} */
async function outcome(job) {
  const report = job.status === "failed" ? [] : await reportOf(job.id);
  const remove = async () => {
    if (!confirm(`Delete job ${job.id}, with its report and its rows?`)) return;
    await ask(`v1/jobs/${job.id}`, "DELETE");
    go("jobs");
  };
  return [
    downloads(job, report.length > 0),
    job.error && card("It could not do its work", element("p", { className: "error" }, job.error.message)),
    job.status === "canceled" && howFar(job, report.length > 0),
    ...report,
    box("actions", button("Delete this job", remove)),
  ];
}

/** @type {View} */
export async function jobView(page, key) {
  const [about, job] = await Promise.all([aboutServer(), readJob(key)]);
  const standing = span("");
  const panel = new ProgressPanel();
  const body = box("stack", panel.node);
  const cancel = button("Cancel", () => ask(`v1/jobs/${job.id}/cancel`, "POST"));
  let hasOutcome = false;

  /** @param {Job} news */
  async function update(news) {
    if (!isFinished(news)) panel.update(news);
    else if (!hasOutcome) fill(body, ...(await outcome(news)));
    hasOutcome = isFinished(news);
    // It keeps its place, so that a late click meets nothing else.
    cancel.disabled = hasOutcome;
    showStanding(standing, news, about);
  }

  /** @param {unknown} error */
  function doubt(error) {
    if (hasOutcome) return;
    showStanding(standing, null, about);
    panel.doubt(error);
  }

  await update(job);
  cancel.hidden = hasOutcome;
  page.whileShown((left) => watch(job.id, left, update, doubt));
  const submitted = new Date(job.enqueued_at).toLocaleString();
  const editable = job.type === "scenario" && linkButton(`scenario?job=${job.id}`, "Open in the editor");
  return [
    element("h1", {}, `Job ${job.id}: ${job.type}`, standing, box("actions", editable, cancel)),
    box(
      "remarks",
      element(
        "p",
        { className: "sentence" },
        job.summary ? `Its request: ${job.summary}` : "Its request has only the defaults.",
      ),
      note(`Submitted ${submitted}`),
      requestFold(job.id),
    ),
    body,
  ];
}
