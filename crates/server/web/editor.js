// The guided editor: choose contracts, set their variables, add steps, run, and download the file.

import { ask, poll, saveText, send } from "./api.js";
import { box, button, card, code, element, note, present, table } from "./dom.js";
import { reportOf } from "./sections.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {Record<string, string>} Row */
/** @typedef {{row: Row, artifact: Json, face: Json}} Contract */

/** The fields of each kind of step, with an example for each. The first is the step's own key. */
/** @type {Record<string, Row>} */
const STEPS = {
  call: { call: "token.transfer(bob, 1 ether)", from: "alice", value: "0", reverts: "only if it should" },
  "expect variable": { variable: "token.balances[bob]", is: "1 ether, or >= 5" },
  "expect balance": { account: "alice", is: "9 ether" },
  "expect event": { event: "Transfer(alice, bob, _)" },
  wait: { wait: "2 days" },
  open: { open: "http://localhost:3000/?shop={shop}", from: "alice" },
  click: { click: "Buy", reverts: "only if it should" },
  type: { type: "3", in: "Quantity" },
  select: { select: "Gold", in: "Tier" },
  "expect text": { text: "Thank you" },
};

/** The work outlives the view, so that a look at a job does not lose it. */
const draft = {
  /** @type {Row} */
  start: {},
  /** @type {Row[]} */
  accounts: [{ account: "alice", balance: "10 ether" }, { account: "bob" }],
  /** @type {Contract[]} */
  contracts: [],
  /** @type {Row[]} */
  values: [],
  /** @type {Row[]} */
  steps: [],
};

/** A list or a table is written as JSON. */
/** @type {(text: string) => Json} */
const literal = (text) => (/^[[{]/.test(text) ? JSON.parse(text) : text);

/** @type {(row: Row) => Json} */
const filled = (row) => Object.fromEntries(Object.entries(row).filter(([, text]) => text !== ""));

/** @type {(row: Row) => Json} */
function stepOf(row) {
  const { kind, reverts, variable, account, is = "", event, text, ...action } = filled(row);
  if (!kind.startsWith("expect")) return { ...action, expect: reverts && { reverts: reverts === "true" || reverts } };
  return { expect: { variables: variable && { [variable]: literal(is) }, balances: account && { [account]: is }, events: event && [event], text } };
}

/** @type {(contract: Contract) => [string, Json]} */
function contractOf({ row, artifact, face }) {
  const args = face.constructor.map((/** @type {string} */ _, /** @type {number} */ index) => literal(row[index] ?? ""));
  return [row.contract, { ...(row.recorded ? { recorded: row.recorded } : { args }), artifact }];
}

/** @returns {Json} */
const scenario = () => ({
  ...filled(draft.start),
  accounts: Object.fromEntries(draft.accounts.filter(({ account }) => account).map(({ account, balance }) => [account, balance || "0"])),
  set: Object.fromEntries(draft.values.filter(({ path }) => path).map(({ path, to }) => [path, literal(to ?? "")])),
  steps: draft.steps.map(stepOf),
  contracts: Object.fromEntries(draft.contracts.map(contractOf)),
});

/** @type {(row: Row, name: string, example: string, label?: string) => HTMLElement} */
function field(row, name, example, label = name) {
  const input = element("input", { name: label, value: row[name] ?? "", placeholder: example, spellcheck: false, autocomplete: "off" });
  input.oninput = () => (row[name] = input.value.trim());
  if (["call", "variable", "path"].includes(name)) input.setAttribute("list", name === "call" ? "functions" : "variables");
  return element("label", {}, label, input);
}

/** @type {import("./main.js").View} */
export async function editorView(_, left) {
  const [form, result, message] = [box("stack"), box("stack"), element("p", { className: "error", role: "status" })];

  /** @type {(work: () => unknown) => () => Promise<void>} */
  const attempt = (work) => async () => {
    message.textContent = "";
    await Promise.resolve().then(work).catch((/** @type {Error} */ error) => (message.textContent = error.message));
  };
  /** @type {(label: string, change: () => unknown) => HTMLElement} */
  const edit = (label, change) => button(label, () => (change(), layOut()));
  /** @type {(rows: unknown[], index: number, ...fields: HTMLElement[]) => HTMLElement} */
  const line = (rows, index, ...fields) => box("line", ...fields, edit("Remove", () => rows.splice(index, 1)));

  const chooser = element("input", { type: "file", name: "artifact", accept: ".json" });
  chooser.onchange = attempt(async () => {
    const file = chooser.files?.[0];
    if (!file) return;
    const artifact = JSON.parse(await file.text());
    const face = await ask("v1/variables", "POST", artifact);
    const contract = (face.contract ?? file.name.split(".")[0]).replace(/^./, (/** @type {string} */ first) => first.toLowerCase());
    draft.contracts.push({ row: { contract }, artifact: face.artifact, face });
    chooser.value = "";
    layOut();
  });

  /** @type {(contract: Contract, index: number) => HTMLElement} */
  function contractPart({ row, face }, index) {
    const parameters = face.constructor.map((/** @type {string} */ label, /** @type {number} */ at) => field(row, String(at), "for the constructor", label));
    const variables = face.variables?.map((/** @type {Json} */ { path, type, members }) => [
      code(path),
      members.length > 0 ? `${type}: ${members.join(", ")}` : type,
      edit("Set", () => draft.values.push({ path: `${row.contract}.${path}` })),
    ]);
    return box(
      "contract",
      line(draft.contracts, index, field(row, "contract", "its name"), ...parameters, field(row, "recorded", "or its address in the archive")),
      variables ? table(["Variable", "Type", ""], variables) : note("This artifact has no storage layout, so its variables have no names."),
    );
  }

  /** @type {(id: string, texts: (face: Json) => string[]) => HTMLElement} */
  const suggestions = (id, texts) =>
    element("datalist", { id }, ...draft.contracts.flatMap(({ row, face }) => texts(face).map((text) => element("option", { value: `${row.contract}.${text}` }))));

  const layOut = () =>
    form.replaceChildren(
      card("1. Contracts", element("label", {}, "Add an artifact of Foundry, Hardhat or solc", chooser), ...draft.contracts.map(contractPart)),
      card(
        "2. The state to start from",
        box("line", field(draft.start, "name", "what it tests", "title"), field(draft.start, "from", "a recorded transaction, or empty", "just before")),
        ...draft.accounts.map((row, index) => line(draft.accounts, index, field(row, "account", "carol"), field(row, "balance", "1 ether"))),
        ...draft.values.map((row, index) => line(draft.values, index, field(row, "path", "token.balances[alice]"), field(row, "to", "max"))),
        box("actions", edit("Add an account", () => draft.accounts.push({})), edit("Set a variable", () => draft.values.push({}))),
      ),
      card(
        "3. Steps",
        ...draft.steps.map((row, index) => line(draft.steps, index, ...Object.entries(STEPS[row.kind]).map(([name, example]) => field(row, name, example)))),
        box("actions", ...Object.keys(STEPS).map((kind) => edit(`+ ${kind}`, () => draft.steps.push({ kind })))),
      ),
      suggestions("functions", (face) => face.functions),
      suggestions("variables", (face) => face.variables?.map((/** @type {Json} */ { path }) => path) ?? []),
    );

  const run = attempt(async () => {
    const { id } = await ask("v1/jobs", "POST", { type: "scenario", scenario: scenario() });
    result.replaceChildren(note("Running…"));
    await poll(left, 150, async () => {
      const job = await ask(`v1/jobs/${id}`);
      message.textContent = job.error?.message ?? "";
      if (job.finished_at) result.replaceChildren(...present(job.result ? await reportOf(id) : []));
      return job.finished_at !== null;
    });
  });
  const save = attempt(async () => {
    const answer = await send("v1/scenario.yaml", { method: "POST", body: JSON.stringify(scenario()) });
    saveText(await answer.text(), "scenario.yaml");
  });

  layOut();
  const actions = box("actions", element("button", { className: "primary", onclick: run }, "Run"), button("Download the file", save));
  return [element("h1", {}, "A new scenario"), form, card("4. Run it", actions, message), result];
}
