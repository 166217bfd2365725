// The scenario editor: where its draft comes from, and where it is kept.

import { button, fileButton, select } from "../base/controls.js";
import { box, element, fill, note } from "../base/dom.js";
import { isObject } from "../base/json.js";
import { go } from "../base/router.js";
import { aboutServer, ask, askExactly } from "../base/server.js";
import { inspect } from "../transaction/view.js";
import { draftFrom, draftOf, emptyDraft } from "./draft.js";
import { keep, kept, replaceDraft, restoreDraft } from "./keeping.js";
import { RunPanel } from "./running.js";
import { sheetOf } from "./sheet.js";

/** @import { Job, JobRequest, Json, Paged } from "../api.js" */
/** @import { Page, View } from "../base/router.js" */
/** @import { Draft } from "./draft.js" */

/** @type {(scenario: Json, name: string) => Promise<Draft>} */
const opened = async (scenario, name) =>
  draftOf(isObject(scenario) ? scenario : await askExactly("v1/scenario.json", "POST", { name, text: scenario }));

/**
 * The draft that the address asks for, if it does, with a remark on it.
 * @type {(page: Page) => Promise<[Draft, string] | undefined>}
 */
async function requested({ query }) {
  const from = query.get("from");
  if (from) return [await draftFrom(await inspect(encodeURIComponent(from))), ""];
  const id = query.get("job");
  if (!id) return undefined;
  /** @type {JobRequest} */
  const { request } = await askExactly(`v1/jobs/${encodeURIComponent(id)}`);
  const all = [request?.scenario ?? []].flat();
  if (all.length === 0) throw new Error(`Job ${id} has no scenario.`);
  return [
    await opened(all[0], `job ${id}`),
    all.length > 1 ? `This is the first of the job's ${all.length} scenarios.` : "",
  ];
}

async function earlierJobs() {
  /** @type {Paged<Job, number>} */
  const { results } = await ask("v1/jobs?type=scenario&limit=50");
  const options = results.map(({ id, summary }) => /** @type {[string, string]} */ ([`${id}`, `#${id} ${summary}`]));
  const menu = select("earlier job", [["", "Open a job…"], ...options]);
  menu.ariaLabel = "Open an earlier job";
  menu.className = "menu";
  menu.onchange = () => {
    const id = menu.value;
    menu.value = "";
    go(`scenario?job=${id}`);
  };
  return results.length > 0 && menu;
}

/** @type {View} */
export async function editorView(page) {
  const [about, jobs, asked] = await Promise.all([aboutServer(), earlierJobs(), requested(page)]);
  let draft = kept("draft") ?? (await emptyDraft());
  const panel = new RunPanel(() => draft, about);
  const holder = box("");
  const remarks = box("remarks");

  const restore = button("Bring back an earlier draft", () => show(restoreDraft() ?? draft));

  /**
   * @param {Draft} other
   * @param {string} [remark]
   */
  function show(other, remark) {
    draft = other;
    fill(holder, sheetOf(draft));
    fill(remarks, remark && note(remark), Boolean(kept("earlier drafts")?.length) && box("actions", restore));
    panel.clear();
  }

  /** @type {typeof show} */
  function replace(other, remark) {
    replaceDraft(other);
    show(other, remark);
  }

  holder.oninput = () => {
    draft.isEdited = true;
    keep("draft", draft);
    panel.markOutdated();
  };
  if (asked) replace(...asked);
  else show(draft);
  // A reload must not open it again over the user's changes.
  page.remember("from", "");
  page.remember("job", "");
  // The draft may have been changed on another page since.
  page.whileShown(() => {
    const latest = kept("draft");
    if (latest && JSON.stringify(latest) !== JSON.stringify(draft)) show(latest);
  });

  const open = fileButton("scenario file", "Open a file…", async (file) =>
    replace(await opened(await file.text(), file.name)),
  );
  const actions = box(
    "actions",
    button("New", async () => replace(await emptyDraft())),
    open,
    jobs,
  );
  return [element("h1", {}, "Scenario", actions), remarks, holder, panel.node];
}
