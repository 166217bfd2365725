// Running a draft, and taking its file.

import { messageOf } from "../base/alerts.js";
import { button, labelled, select } from "../base/controls.js";
import { box, card, element, fill, note, setText } from "../base/dom.js";
import { link } from "../base/links.js";
import { ask, save, send } from "../base/server.js";
import { isFinished, watch } from "../jobs/standing.js";
import { reportOf } from "../report/sections.js";
import { scenarioOf } from "./draft.js";
import { Mistake } from "./entries.js";
import { controls } from "./lines.js";

/** @import { About, Job } from "../api.js" */
/** @import { Draft } from "./draft.js" */

export class RunPanel {
  #problem = element("p", { className: "error sentence", role: "status" });
  #outdated = Object.assign(note("The scenario has changed since this run."), { hidden: true });
  #result = box("stack");
  #run = new AbortController();

  /**
   * @param {() => Draft} draft
   * @param {About} about
   */
  constructor(draft, { sources }) {
    this.draft = draft;
    this.source = select("source", [["", "none"], ...sources]);
    const run = button("Run", () => this.#attempt(() => this.#start()));
    run.className = "primary";
    const actions = box(
      "inline",
      run,
      button("Download the file", () => this.#attempt(() => this.#download())),
      sources.length > 0 && labelled("node for what the archive lacks", this.source),
    );
    this.node = box("stack", card("Run it", actions, this.#problem, this.#outdated), this.#result);
  }

  /** A result stays in sight while its mistakes are mended, but must not pass for the new draft's. */
  markOutdated() {
    const hasResult = this.#result.hasChildNodes();
    this.#outdated.hidden = !hasResult;
    this.#result.classList.toggle("outdated", hasResult);
  }

  clear() {
    this.#run.abort();
    fill(this.#result);
    setText(this.#problem, "");
    this.markOutdated();
  }

  /** @param {() => Promise<void>} work */
  async #attempt(work) {
    setText(this.#problem, "");
    document.querySelector(".sheet [aria-invalid]")?.removeAttribute("aria-invalid");
    try {
      await work();
    } catch (error) {
      setText(this.#problem, messageOf(error));
      if (error instanceof Mistake) controls.get(error.culprit)?.setAttribute("aria-invalid", "true");
    }
  }

  async #start() {
    this.clear();
    this.#run = new AbortController();
    const { signal } = this.#run;
    const request = { type: "scenario", scenario: scenarioOf(this.draft()), source: this.source.value || null };
    fill(this.#result, note("Running…"));
    /** @type {Job} */
    const { id } = await /** @type {Promise<Job>} */ (ask("v1/jobs", "POST", request)).catch((error) => {
      fill(this.#result);
      throw error;
    });
    const asJob = note("As ", link(`jobs/${id}`, `job ${id}`), ".");
    /** @param {Job} job */
    const show = async (job) => {
      const report = isFinished(job) ? await reportOf(id) : [note("Running…")];
      if (signal.aborted) return;
      setText(this.#problem, job.error?.message ?? (job.status === "canceled" ? "It was canceled." : ""));
      fill(this.#result, ...report, asJob);
    };
    watch(id, signal, show, (error) => setText(this.#problem, messageOf(error)));
  }

  async #download() {
    const answer = await send("v1/scenario.yaml", "POST", scenarioOf(this.draft()));
    save(await answer.text(), "scenario.yaml");
  }
}
