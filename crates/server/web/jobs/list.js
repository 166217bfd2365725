// The list of jobs.

import { button, labelled, select } from "../base/controls.js";
import { arrange, box, card, element, note, setText, span } from "../base/dom.js";
import { count, counted, duration } from "../base/format.js";
import { link } from "../base/links.js";
import { Grid } from "../base/lists.js";
import { aboutServer, ask, poll } from "../base/server.js";
import { meter, setMeter } from "../report/charts.js";
import { jobForm } from "./form.js";
import { isFinished, showStanding } from "./standing.js";

/** @import { About, Job, Paged } from "../api.js" */
/** @import { Page, View } from "../base/router.js" */

const PAGE = 20;
const MOST_LISTED = 10_000;

/** @type {[string, string][]} */
const STATUSES = [
  ["", "any"],
  ["enqueued,processing", "unfinished"],
  ["succeeded", "ran to its end"],
  ["failed", "could not run"],
  ["canceled", "canceled"],
];

/** @type {(job: Job) => string} */
function timing(job) {
  if (isFinished(job)) return job.duration_seconds === null ? "" : duration(job.duration_seconds);
  return job.progress.seconds_left === null ? "" : `${duration(job.progress.seconds_left)} left`;
}

/** One job's line, which is changed in place. */
class JobRow {
  standing = span("");
  progress = meter(0);
  transactions = span("");
  time = span("");

  /**
   * @param {Grid} grid
   * @param {Job} job
   * @param {About} about
   */
  constructor(grid, job, about) {
    this.job = job;
    this.about = about;
    this.node = grid.row([
      Object.assign(link(`jobs/${job.id}`, `#${job.id} ${job.type}`), { className: "whole" }),
      span("summary", [job.check && `check ${job.check}`, job.summary].filter(Boolean).join("; ") || "defaults"),
      this.standing,
      this.progress,
      this.transactions,
      this.time,
      span("whole", new Date(job.enqueued_at).toLocaleString()),
      link(`jobs?again=${job.id}`, span("whole", "Run again")),
    ]);
  }

  /** @param {Job} job */
  update(job) {
    this.job = job;
    showStanding(this.standing, job, this.about);
    setMeter(this.progress, job.progress.fraction ?? 0);
    setText(this.transactions, count(job.progress.transactions));
    setText(this.time, timing(job));
  }

  doubt() {
    if (isFinished(this.job)) return;
    showStanding(this.standing, null, this.about);
    setText(this.time, "");
  }
}

/** @type {(page: Page) => Promise<HTMLElement>} */
export async function jobList(page) {
  const about = await aboutServer();
  const headings = ["Job", "What it ran", "Status", "Progress", "Transactions", "Time", "Submitted", ""];
  const grid = new Grid(headings, (column) => column === 4 || column === 5);
  const status = note("");
  /** @type {Map<number, JobRow>} */
  const rows = new Map();
  let limit = PAGE;
  let latest = 0;

  const more = button("More jobs", () => {
    limit = Math.min(limit * 2, MOST_LISTED);
    return refresh();
  });

  /** @type {(name: string, options: (string | [string, string])[]) => HTMLSelectElement} */
  function filter(name, options) {
    const control = select(`${name} filter`, options, page.query.get(name) ?? "");
    control.onchange = () => {
      page.remember(name, control.value);
      refresh().catch(doubt);
    };
    return control;
  }
  const filters = {
    type: filter("type", [["", "any"], ...about.job_types.map(({ name }) => name)]),
    status: filter("status", STATUSES),
  };

  async function refresh() {
    const chosen = Object.entries(filters).flatMap(([name, { value }]) => (value ? [[name, value]] : []));
    const request = ++latest;
    /** @type {Paged<Job, number> & {total: number}} */
    const { results, next, total } = await ask(`v1/jobs?limit=${limit}&${new URLSearchParams(chosen)}`);
    if (request !== latest) return;
    const nodes = results.map((job) => {
      const row = rows.getOrInsertComputed(job.id, () => new JobRow(grid, job, about));
      row.update(job);
      return row.node;
    });
    arrange(grid.body, nodes);
    grid.node.hidden = total === 0;
    more.hidden = next === null || limit === MOST_LISTED;
    const none = chosen.length > 0 ? "No job is of this kind." : "None yet.";
    setText(status, total === 0 ? none : `${count(results.length)} of ${counted(total, "job")}.`);
  }

  function doubt() {
    rows.forEach((row) => row.doubt());
  }

  await refresh();
  page.whileShown((left) => poll(left, 1000, refresh, doubt));
  const choices = box("fields", ...Object.entries(filters).map(([name, control]) => labelled(name, control)));
  return card("Jobs", choices, grid.node, status, box("actions", more));
}

/** @type {View} */
export const jobsView = async (page) => [
  element("h1", {}, "Jobs"),
  ...(await Promise.all([jobForm(page), jobList(page)])),
];
