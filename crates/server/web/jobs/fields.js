// The fields of a request, each with the control that suits its schema.

import { checkbox, fileButton, labelled, select, textInput, tool } from "../base/controls.js";
import { box, element, fill, span } from "../base/dom.js";
import { words } from "../base/format.js";
import { isObject, readJson, textOf } from "../base/json.js";
import { send } from "../base/server.js";
import { allows, choicesOf, itemsOf } from "./schema.js";

/** @import { About, Json, JsonObject, Schema } from "../api.js" */

/**
 * What has been entered for a field: text, a flag, some choices, or a document with its title.
 * @typedef {string | boolean | string[] | {title: string, content: Json}} Entered
 * @typedef {Map<string, Entered>} Values
 */

/** @type {(name: string, schema: Schema, about: About) => string[] | undefined} */
function optionsFor(name, schema, about) {
  if (name === "source") return about.sources;
  if (name === "engine_command") return about.engine_commands;
  if (name === "to") return [...about.forks.toReversed(), "next", "own"];
  if (name === "from") return ["own", ...about.forks.toReversed()];
  if (name === "tracer") return schema.examples?.map(String);
  const choices = choicesOf(schema);
  return choices.length > 0 ? choices : undefined;
}

/** @type {(name: string) => string} */
const labelOf = (name) => (["to", "from"].includes(name) ? `${name} fork` : words(name));

/** @type {(name: string, schema: Schema) => boolean} */
const isDocument = (name, schema) => allows(schema, "object") || name === "tx_list";

/**
 * Items that may have commas of their own.
 * @type {(schema: Schema) => boolean}
 */
function takesLines(schema) {
  const items = itemsOf(schema);
  return items?.type === "string" && !items.pattern;
}

/** @type {(schema: Schema) => string[]} */
const flagsOf = (schema) => choicesOf(itemsOf(schema) ?? {});

/** The fields of one type of request. What is entered goes into `values`, which others may share. */
export class Fields {
  /**
   * @param {Schema} schema
   * @param {Values} values
   * @param {About} about
   */
  constructor(schema, values, about) {
    this.values = values;
    this.about = about;
    this.required = schema.required ?? [];
    const hasChoice = (/** @type {[string, Schema]} */ [name, own]) => optionsFor(name, own, about)?.length !== 0;
    const all = Object.entries(schema.properties ?? {});
    this.schemas = new Map(all.filter(([name]) => name !== "type").filter(hasChoice));
  }

  /**
   * Takes the values of an earlier request.
   * @param {JsonObject} request
   * @param {string} origin
   */
  take(request, origin) {
    this.values.clear();
    for (const [name, schema] of this.schemas) {
      const value = request[name] ?? null;
      const items = Array.isArray(value) ? value.map(textOf) : undefined;
      if (value === null || items?.length === 0 || (name === "seed" && value === 0)) continue;
      if (isDocument(name, schema)) this.values.set(name, { title: `as in ${origin}`, content: value });
      else if (typeof value === "boolean") this.values.set(name, value);
      else if (items && flagsOf(schema).length > 0) this.values.set(name, items);
      else this.values.set(name, items?.join(takesLines(schema) ? "\n" : ", ") ?? textOf(value));
    }
  }

  /** @returns {JsonObject} */
  request() {
    /** @type {JsonObject} */
    const request = {};
    for (const [name, schema] of this.schemas) {
      const value = this.#read(name, schema);
      if (value !== undefined) request[name] = value;
    }
    return request;
  }

  /** What has been entered, in words. */
  describe() {
    const textOfField = (/** @type {string} */ name) => {
      const entered = this.values.get(name);
      if (entered === true) return labelOf(name);
      return `${labelOf(name)} ${typeof entered === "object" && "title" in entered ? entered.title : entered}`;
    };
    return Object.keys(this.request()).map(textOfField).join("; ");
  }

  /**
   * A refusal, with the options of the command line called as their fields are.
   * @param {string} message
   */
  reworded(message) {
    return message.replace(/`?--([a-z][a-z-]*)`?/g, (option, /** @type {string} */ letters) => {
      const name = letters.replaceAll("-", "_");
      return this.schemas.has(name) ? `“${labelOf(name)}”` : option;
    });
  }

  /** @param {string} name */
  isGiven(name) {
    return this.#read(name, this.schemas.get(name) ?? {}) !== undefined;
  }

  /**
   * @param {string} name
   * @param {Schema} schema
   * @returns {Json | undefined}
   */
  #read(name, schema) {
    const entered = this.values.get(name);
    if (Array.isArray(entered)) return entered.length > 0 ? entered : undefined;
    if (typeof entered === "object") return entered.content;
    if (typeof entered !== "string") return entered || undefined;
    const text = entered.trim();
    if (!text) return undefined;
    if (takesLines(schema)) return text.split(/\s*\n\s*/);
    const isWhole = !allows(schema, "string") && allows(schema, "integer") && /^\d+([_,]\d{3})*$/.test(text);
    return isWhole ? JSON.rawJSON(String(BigInt(text.replace(/[_,]/g, "")))) : text;
  }

  /**
   * The controls for some of the fields: first those for values, and then the flags.
   * @param {string[]} names
   */
  draw(names) {
    const grid = box("fields");
    const flags = box("actions");
    for (const name of names) {
      const schema = this.schemas.get(name);
      if (!schema) continue;
      const node = this.#control(name, schema);
      node.title = schema.description ?? "";
      node.dataset.field = name;
      (allows(schema, "boolean") ? flags : grid).append(node);
    }
    return box("", grid, flags.childElementCount > 0 && flags);
  }

  /**
   * @param {string} name
   * @param {Schema} schema
   */
  #control(name, schema) {
    const { values } = this;
    const entered = values.get(name);
    if (allows(schema, "boolean")) {
      const flag = checkbox(name, entered === true, (isOn) => values.set(name, isOn));
      return labelled(words(name), flag);
    }
    if (isDocument(name, schema)) return this.#document(name);
    if (flagsOf(schema).length > 0) return this.#several(name, flagsOf(schema));

    const text = typeof entered === "string" ? entered : "";
    const options = optionsFor(name, schema, this.about);
    const example = schema.examples?.[0] ?? itemsOf(schema)?.examples?.[0];
    /** @type {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} */
    let control = textInput(name, { value: text, placeholder: example === undefined ? "" : `such as ${example}` });
    if (options) {
      const isRequired = this.required.includes(name);
      const all = [...new Set([...options, ...(text ? [text] : [])])];
      control = select(name, isRequired ? all : [["", "default"], ...all], text);
      if (isRequired) values.set(name, control.value);
    } else if (takesLines(schema)) {
      control = element("textarea", { name, value: text, rows: 1, spellcheck: false, placeholder: "one on each line" });
    }
    control.oninput = control.onchange = () => values.set(name, control.value);
    return labelled(labelOf(name), control);
  }

  /**
   * @param {string} name
   * @param {string[]} options
   */
  #several(name, options) {
    const entered = this.values.get(name);
    const chosen = new Set(Array.isArray(entered) ? entered : []);
    const flagOf = (/** @type {string} */ option) =>
      checkbox(`${name} ${option}`, chosen.has(option), (isOn) => {
        if (isOn) chosen.add(option);
        else chosen.delete(option);
        this.values.set(name, [...chosen]);
      });
    const flags = options.map((option) => labelled(words(option), flagOf(option)));
    return element("fieldset", {}, element("legend", {}, words(name)), ...flags);
  }

  /** @param {string} name */
  #document(name) {
    const state = box("document");
    /** @type {(document?: {title: string, content: Json}) => void} */
    const show = (document) => {
      if (document) this.values.set(name, document);
      else this.values.delete(name);
      state.dispatchEvent(new Event("change", { bubbles: true }));
      if (document) {
        fill(
          state,
          span("title", document.title),
          tool("✕", `Remove the ${words(name)}`, () => show()),
        );
        return;
      }
      const chooser = fileButton(name, "File…", async (file) => {
        show({ title: file.name, content: await this.#contentOf(name, file) });
      });
      fill(state, name === "schedule" && this.#schedules(show), chooser);
    };
    const entered = this.values.get(name);
    show(typeof entered === "object" && !Array.isArray(entered) ? entered : undefined);
    return box("field", words(name), state);
  }

  /**
   * The server reads a file's text itself, and so keeps every number.
   * @param {string} name
   * @param {File} file
   * @returns {Promise<Json>}
   */
  async #contentOf(name, file) {
    if (name !== "names") return file.text();
    const content = await readJson(file);
    if (isObject(content) && Object.keys(content).some((key) => key.startsWith("0x"))) return content;
    const address = String(this.values.get("address")).trim();
    return { [/^0x[\da-f]{40}$/i.test(address) ? address : "abi"]: content };
  }

  /** @param {(document: {title: string, content: Json}) => void} choose */
  #schedules(choose) {
    const control = select("schedule choice", ["", ...this.about.schedules]);
    control.ariaLabel = "schedule";
    control.onchange = async () => {
      const title = control.value;
      control.value = "";
      choose({ title, content: await (await send(`web/schedules/${title}.toml`)).text() });
    };
    return control;
  }
}

/**
 * The main fields, and the others behind a fold. That is open if one of them has a value.
 * @type {(fields: Fields, main: string[], others: string[]) => HTMLElement[]}
 */
export function foldedFields(fields, main, others) {
  const open = others.some((name) => fields.isGiven(name));
  const fold = element("details", { open }, element("summary", {}, "More options"), fields.draw(others));
  return others.length > 0 ? [fields.draw(main), fold] : [fields.draw(main)];
}

/**
 * Marks the field that a refusal names, and brings it into sight.
 * @type {(form: HTMLElement, culprit: string | null) => void}
 */
export function blame(form, culprit) {
  for (const field of form.querySelectorAll("[data-field]")) {
    const isCulprit = field.getAttribute("data-field") === culprit;
    field.classList.toggle("invalid", isCulprit);
    field.querySelector("input, select, textarea")?.setAttribute("aria-invalid", String(isCulprit));
    if (isCulprit) field.closest("details")?.setAttribute("open", "");
  }
}
