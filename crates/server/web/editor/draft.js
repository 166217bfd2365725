// The scenario that is being written, and its file.

import { isObject } from "../base/json.js";
import { askExactly } from "../base/server.js";
import { entriesOf, Mistake, tableOf } from "./entries.js";
import { ACCOUNT, CONTRACT, END, START, STEP } from "./keys.js";

/** @import { Face, Inspection, Json, JsonObject } from "../api.js" */
/** @import { Entry } from "./entries.js" */

/**
 * @typedef {{entries: Entry[]}} Step
 * @typedef {{name: string, entries: Entry[]}} Account
 * @typedef {{name: string, entries: Entry[], face?: Face}} Contract
 * @typedef {{start: Entry[], accounts: Account[], contracts: Contract[], steps: Step[], end: Entry[]}} Parts
 * @typedef {Parts & {isEdited?: boolean}} Draft
 */

/**
 * These keys are offered first, and may stay empty.
 * @type {(entries: Entry[], keys: string[]) => Entry[]}
 */
function offering(entries, keys) {
  const offered = keys.map((key) => ({ key, text: "", ...entries.find((own) => own.key === key), isOptional: true }));
  return [...offered, ...entries.filter(({ key }) => !keys.includes(key))];
}

/** @type {(name: string, entries?: Entry[]) => Account} */
export const newAccount = (name, entries = []) => ({ name, entries: offering(entries, ["balance", "address"]) });

/** @type {(artifact: Json) => Promise<Face>} */
export const faceOf = (artifact) => askExactly("v1/variables", "POST", artifact);

/** @type {(value: Json | undefined) => JsonObject} */
const tableIn = (value) => (isObject(value) ? value : {});

/** @type {(pair: [string, Json]) => Promise<Contract>} */
async function contractOf([name, value]) {
  const { artifact, ...others } = tableIn(value);
  if (typeof artifact !== "object" || artifact === null) return { name, entries: entriesOf(tableIn(value), CONTRACT) };
  return { name, entries: entriesOf(others, CONTRACT), face: await faceOf(artifact) };
}

/** @type {(scenario: JsonObject) => Promise<Draft>} */
export async function draftOf({ accounts, contracts, steps, expect = null, ...start }) {
  /** @type {(pair: [string, Json]) => Account} */
  const accountOf = ([name, own]) => newAccount(name, entriesOf(isObject(own) ? own : { balance: own }, ACCOUNT));
  return {
    start: offering(entriesOf(start, START), ["name", "from"]),
    accounts: Object.entries(tableIn(accounts)).map(accountOf),
    contracts: await Promise.all(Object.entries(tableIn(contracts)).map(contractOf)),
    steps: (Array.isArray(steps) ? steps : []).map((step) => ({ entries: entriesOf(tableIn(step), STEP) })),
    end: entriesOf({ expect }, END),
  };
}

export const emptyDraft = () => draftOf({ accounts: { alice: "10 ether", bob: null } });

/**
 * It replays the transaction, and expects that to end as it did.
 * @type {(tx: Inspection) => Promise<Draft>}
 */
export const draftFrom = ({ block, index, from, to, kind, status }) =>
  draftOf({
    name: `From transaction ${block}:${index}`,
    from: `${block}:${index}`,
    accounts: { sender: { address: from } },
    contracts: kind === "call" && to !== from ? { target: { recorded: to } } : {},
    steps: [status === "success" ? { replay: true } : { replay: true, expect: { reverts: true } }],
  });

/**
 * @template {Account} Named
 * @param {Named[]} all
 * @param {string} noun
 * @param {(one: Named, place: string) => Json} valueOf
 */
function byName(all, noun, valueOf) {
  /** @type {Map<string, Json>} */
  const table = new Map();
  for (const one of all) {
    const name = one.name.trim();
    if (!name) throw new Mistake(`${noun} ${table.size + 1} needs a name.`, one);
    if (table.has(name)) throw new Mistake(`${noun} ${name} is there twice.`, one);
    table.set(name, valueOf(one, `${noun} ${name}`));
  }
  return Object.fromEntries(table);
}

/** @type {(draft: Draft) => JsonObject} */
export function scenarioOf({ start, accounts, contracts, steps, end }) {
  return {
    ...tableOf(start, START, "The start"),
    accounts: byName(accounts, "Account", ({ entries }, place) => tableOf(entries, ACCOUNT, place)),
    contracts: byName(contracts, "Contract", ({ entries, face }, place) => ({
      ...tableOf(entries, CONTRACT, place),
      ...(face && { artifact: face.artifact }),
    })),
    steps: steps.map(({ entries }, position) => tableOf(entries, STEP, `Step ${position + 1}`)),
    ...tableOf(end, END, "The end"),
  };
}
