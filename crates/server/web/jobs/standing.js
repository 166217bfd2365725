// How a job stands, in a word, and following it until it ends.

import { setText } from "../base/dom.js";
import { ask, poll } from "../base/server.js";

/** @import { About, Job, Paged } from "../api.js" */

/** @type {(job: Job) => boolean} */
export const isFinished = (job) => job.finished_at !== null;

/** @type {(job: Job, about: About) => [text: string, tone: string]} */
function standingOf({ status, verdict, type }, about) {
  switch (status) {
    case "enqueued":
      return ["waiting", "neutral"];
    case "processing":
      return ["running", "info"];
    case "canceled":
      return ["canceled", "neutral"];
    case "failed":
      return ["could not run", "broken"];
    case "succeeded":
      if (verdict === "fail") return ["found a fault", "bad"];
      // An assessment that has run to its end may well have found broken transactions.
      return about.job_types.some(({ name, is_test }) => name === type && is_test)
        ? ["passed", "good"]
        : ["finished", "info"];
  }
}

/**
 * With no job, the badge says that its standing is not known.
 * @type {(badge: HTMLElement, job: Job | null, about: About) => void}
 */
export function showStanding(badge, job, about) {
  const [text, tone] = job ? standingOf(job, about) : ["not known", "neutral"];
  badge.className = `badge ${tone}`;
  setText(badge, text);
}

/**
 * The job without its request and its result, which may be large.
 * @type {(id: number | string) => Promise<Job>}
 */
export async function readJob(id) {
  /** @type {Paged<Job, number>} */
  const { results } = await ask(`v1/jobs?id=${id}`);
  if (results.length === 0) throw new Error(`There is no job ${id}.`);
  return results[0];
}

/**
 * @param {number} id
 * @param {AbortSignal} left
 * @param {(job: Job) => Promise<void>} onNews
 * @param {(error: unknown) => void} onFailure
 */
export function watch(id, left, onNews, onFailure) {
  const tick = async () => {
    const job = await readJob(id);
    if (!left.aborted) await onNews(job);
    return isFinished(job);
  };
  return poll(left, 300, tick, onFailure);
}
