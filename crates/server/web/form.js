// The form that starts a job. Its fields come from the API's own schema.

import { ask, Refusal } from "./api.js";
import { box, card, element, words } from "./dom.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {{label: HTMLElement, control: HTMLInputElement | HTMLSelectElement, read: () => Promise<Json>}} Field */

/** @type {(options: string[], name: string) => HTMLSelectElement} */
const choice = (options, name) => element("select", { name }, ...options.map((value) => element("option", { value }, value)));

/** @type {(schema: Json) => string[]} */
const typesOf = (schema) => [schema.type ?? [], ...(schema.anyOf ?? []).map(typesOf)].flat();

/** @type {(schema: Json) => string[]} */
const optionsOf = (schema) => [schema.const ?? [], ...(schema.anyOf ?? schema.oneOf ?? []).map(optionsOf)].flat();

/** @type {(name: string, schema: Json, sources: string[]) => Field} */
function field(name, schema, sources) {
  const types = typesOf(schema);
  const input = element("input", { name, spellcheck: false, placeholder: String(schema.examples?.[0] ?? "") });
  const options = name === "source" ? sources : optionsOf(schema);
  const control = options.length > 0 ? choice(types.includes("null") ? ["", ...options] : options, name) : input;
  /** @type {() => Promise<Json>} */
  let read = async () => control.value.trim() || undefined;
  if (types.includes("boolean")) {
    input.type = "checkbox";
    read = async () => input.checked;
  } else if (types.includes("object") || name === "tx_list") {
    input.type = "file";
    read = async () => {
      const text = await input.files?.[0]?.text();
      return text?.trimStart().startsWith("{") && name !== "scenario" ? JSON.parse(text) : text;
    };
  } else if (!types.includes("string")) {
    input.type = "number";
    read = async () => (input.value ? input.valueAsNumber : undefined);
  }
  return { label: element("label", { title: schema.description ?? "" }, words(name), control), control, read };
}

/** @returns {Promise<HTMLElement>} */
export async function jobForm() {
  const [api, { sources }] = await Promise.all([ask("openapi.json"), ask("v1/server")]);
  /** @type {Json[]} */
  const types = api.paths["/v1/jobs"].post.requestBody.content["application/json"].schema.oneOf;
  const offered = types.filter(({ required }) => !required.includes("source") || sources.length > 0);
  const type = choice(offered.map(({ properties }) => properties.type.const), "type");
  const [grid, switches, message] = [box("fields"), box("actions"), element("p", { role: "status" })];
  /** @type {Field[]} */
  let fields = [];

  const layOut = () => {
    const { properties, description } = offered[type.selectedIndex];
    const names = Object.keys(properties).filter((name) => name !== "type" && (name !== "source" || sources.length > 0));
    fields = names.map((name) => field(name, properties[name], sources));
    const labels = (/** @type {string[]} */ ...kinds) =>
      kinds.flatMap((kind) => fields.filter(({ control }) => control.type === kind).map(({ label }) => label));
    grid.replaceChildren(element("label", {}, "type", type), ...labels("select-one", "text", "number", "file"));
    switches.replaceChildren(element("button", { className: "primary" }, "Start"), ...labels("checkbox"));
    Object.assign(message, { className: "faint", textContent: description });
  };

  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      const values = await Promise.all(fields.map(async ({ control, read }) => [control.name, await read()]));
      const job = await ask("v1/jobs", "POST", { type: type.value, ...Object.fromEntries(values) });
      location.hash = `#/jobs/${job.id}`;
    } catch (error) {
      const culprit = error instanceof Refusal && error.problem.field;
      for (const { control } of fields) control.ariaInvalid = String(control.name === culprit);
      Object.assign(message, { className: "error", textContent: /** @type {Error} */ (error).message });
    }
  };

  type.onchange = layOut;
  layOut();
  return card("Start a job", element("form", { id: "job", onsubmit }, grid, switches, message));
}
