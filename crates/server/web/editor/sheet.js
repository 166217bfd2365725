// The form of a whole draft.

import { button, labelled } from "../base/controls.js";
import { box, card, element, fill } from "../base/dom.js";
import { contractsCard } from "./contracts.js";
import { newAccount } from "./draft.js";
import { ACCOUNT, BLOCK_FIELDS, END, START, STEP, STEP_KINDS } from "./keys.js";
import { boundInput, entryList, ItemList } from "./lines.js";

/** @import { Face } from "../api.js" */
/** @import { Account, Draft, Step } from "./draft.js" */

/** @type {(account: Account, accounts: ItemList<Account>) => HTMLElement} */
function accountNode(account, accounts) {
  const { list, menu } = entryList(account.entries, ACCOUNT);
  const name = labelled("account", boundInput(account, "name", "account name", "its name"));
  return box("item", box("body", name, list.node, menu), accounts.tools(account, "account"));
}

/** @type {(step: Step, steps: ItemList<Step>) => HTMLElement} */
function stepNode(step, steps) {
  const { list, menu } = entryList(step.entries, STEP);
  return box("item step", box("body", list.node, menu), steps.tools(step, "step"));
}

/** @type {(keys: string[]) => Step} */
const newStep = (keys) => ({
  entries: keys.map((key, position) => ({ key, text: key === "replay" ? "true" : "", isOptional: position > 0 })),
});

/**
 * The lists from which fields make suggestions.
 * @type {(draft: Draft) => HTMLElement[]}
 */
function suggestions({ accounts, contracts }) {
  /** @type {(textsOf: (face: Face) => string[]) => string[]} */
  const members = (textsOf) =>
    contracts.flatMap(({ name, face }) => (face ? textsOf(face).map((text) => `${name}.${text}`) : []));
  const lists = {
    accounts: [...accounts, ...contracts].map(({ name }) => name),
    functions: members((face) => face.functions),
    variables: members((face) => face.variables?.map(({ path }) => path) ?? []),
    block: BLOCK_FIELDS,
  };
  return Object.entries(lists).map(([id, values]) =>
    element("datalist", { id }, ...values.map((value) => element("option", { value }))),
  );
}

/**
 * Each change reaches the sheet as an `input` event.
 * @type {(draft: Draft) => HTMLElement}
 */
export function sheetOf(draft) {
  const start = entryList(draft.start, START);
  const end = entryList(draft.end, END);
  const accounts = new ItemList("items", draft.accounts, accountNode);
  const steps = new ItemList("items steps", draft.steps, stepNode);
  const addStep = Object.entries(STEP_KINDS).map(([kind, keys]) => button(`+ ${kind}`, () => steps.add(newStep(keys))));
  const lists = Object.assign(box(""), { hidden: true });
  const sheet = box(
    "stack sheet",
    card("The state to start from", box("body", start.list.node, start.menu)),
    card(
      "Accounts",
      accounts.node,
      box(
        "actions",
        button("Add an account", () => accounts.add(newAccount(""))),
      ),
    ),
    contractsCard(draft.contracts, (name) => start.list.add({ key: "set", name, text: "" })),
    card(
      "Steps",
      steps.node,
      box("actions", ...addStep),
      element("h3", {}, "Expected of all steps together"),
      box("body", end.list.node, end.menu),
    ),
    lists,
  );
  sheet.addEventListener("focusin", () => fill(lists, ...suggestions(draft)));
  return sheet;
}
