// The form that starts a job. Its fields come from the API's own schema.

import { messageOf } from "../base/alerts.js";
import { form, labelled, select } from "../base/controls.js";
import { box, card, element, fill, note, setText } from "../base/dom.js";
import { go } from "../base/router.js";
import { aboutServer, ask, askExactly, Refusal } from "../base/server.js";
import { blame, Fields, foldedFields } from "./fields.js";
import { requestSchemas } from "./schema.js";

/** @import { Job, JobRequest } from "../api.js" */
/** @import { Page } from "../base/router.js" */
/** @import { Values } from "./fields.js" */

/** What has been entered outlasts the page, and a field keeps its value from one type to another. */
const lasting = { type: "replay", values: /** @type {Values} */ (new Map()) };

/** @type {(page: Page) => Promise<HTMLElement>} */
export async function jobForm(page) {
  const [schemas, about] = await Promise.all([requestSchemas(), aboutServer()]);
  const again = page.query.get("again");
  // An earlier job's request must not take the place of what has been typed.
  const entered = again ? { ...lasting, values: new Map() } : lasting;
  const schemaOf = (/** @type {string} */ type) => schemas.get(type) ?? {};
  const fields = () => new Fields(schemaOf(entered.type), entered.values, about);
  const offered = about.job_types.filter(
    ({ name }) => about.sources.length > 0 || !schemaOf(name).required?.includes("source"),
  );

  if (again) {
    /** @type {Job & JobRequest} */
    const { type, request } = await askExactly(`v1/jobs/${encodeURIComponent(again)}`);
    entered.type = type;
    fields().take(request ?? {}, `job ${again}`);
  }
  const address = page.query.get("address");
  if (address) entered.values.set("address", address);

  const type = select("type", [...new Set([...offered.map(({ name }) => name), entered.type])]);
  const purpose = note("");
  const body = box("");
  const problem = element("p", { className: "error", role: "status" });

  function layOut() {
    const own = fields();
    const main = about.job_types.find(({ name }) => name === entered.type)?.main_fields ?? [];
    const others = [...own.schemas.keys()].filter((name) => !main.includes(name));
    type.value = entered.type;
    setText(purpose, schemaOf(entered.type).description ?? "");
    setText(problem, "");
    fill(body, ...foldedFields(own, main, others));
  }

  async function submit() {
    setText(problem, "");
    try {
      /** @type {Job} */
      const job = await ask("v1/jobs", "POST", { type: entered.type, ...fields().request() });
      go(`jobs/${job.id}`);
    } catch (error) {
      blame(body, error instanceof Refusal ? error.problem.field : null);
      setText(problem, fields().reworded(messageOf(error)));
    }
  }

  type.onchange = () => {
    entered.type = type.value;
    layOut();
  };
  page.whileShown(layOut);
  const head = box("type", labelled("type", type), purpose);
  return card(
    "Start a job",
    form("Start", submit, (start) => [head, body, box("actions", start), problem]),
  );
}
