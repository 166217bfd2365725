// One transaction: its message, its replay, and each account before and after.

import { ask, download } from "./api.js";
import { badge, box, button, card, code, count, differenceTable, element, facts, link, note, table, words } from "./dom.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./dom.js").Child} Child */

/** Keccak-256 of no bytes. */
const NO_CODE = "0xc5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470";
const NO_ACCOUNT = { nonce: 0, balance: "0x0", code_hash: NO_CODE };
const SHOWN_DIGITS = 512;

/** @type {(wei: string) => string} */
function ether(wei) {
  const digits = BigInt(wei).toString().padStart(19, "0");
  return `${count(BigInt(digits.slice(0, -18)))}.${digits.slice(-18)}`.replace(/\.?0*$/, " ETH");
}

/** @type {(hex: string) => Child} */
const bytes = (hex) =>
  hex !== "0x" && code(hex.length > SHOWN_DIGITS ? `${hex.slice(0, SHOWN_DIGITS)}… (${count(hex.length / 2 - 1)} bytes)` : hex);

/** @type {(read: Json, write: Json) => HTMLElement} */
function accountChanges(read, write) {
  const [before, after] = [read.account ?? NO_ACCOUNT, write.account ?? NO_ACCOUNT];
  const old = new Map(read.storage.map((/** @type {Json} */ { key, value }) => [key, value]));
  /** @type {string[][]} */
  const values = [
    ["nonce", count(before.nonce), count(after.nonce)],
    ["balance", ether(before.balance), ether(after.balance)],
    ["code", ...[before, after].map(({ code_hash }) => (code_hash === NO_CODE ? "none" : code_hash))],
    // Only a new contract writes a slot without reading it.
    ...write.storage.map((/** @type {Json} */ { key, value }) => [`slot ${key}`, old.get(key) ?? "0x0", value]),
  ];
  const rows = values
    .filter(([, from, to]) => from !== to)
    .map(([name, from, to]) => [code(name), element("del", {}, code(from)), element("ins", {}, code(to))]);
  const title = after.code_hash === NO_CODE ? code(read.address) : link("contracts", read.address, code(read.address));
  const change = (!read.account && badge("created")) || (!write.account && badge("deleted"));
  return box("changes", element("h3", {}, title, " ", change), rows.length > 0 && table(["", "Before", "After"], rows));
}

/** @type {import("./main.js").View} */
export async function transactionView(tx) {
  const path = `v1/transactions/${tx}`;
  const [view, replay] = await Promise.all([ask(path), ask(`${path}/replay`, "POST")]);
  const { message, input, output } = view;
  const reads = new Map(input.accounts.map((/** @type {Json} */ read) => [read.address, read]));
  const slots = input.accounts.reduce((/** @type {number} */ sum, /** @type {Json} */ read) => sum + read.storage.length, 0);
  const summary = facts([
    ["Hash", code(view.hash)],
    ["Block", box("", link("blocks", view.block), ` (${view.env.fork}; checked against ${words(view.verification)})`)],
    ["From", code(message.from)],
    ["To", view.kind === "call" ? link("contracts", message.to, code(message.to)) : code(message.to ?? "a new contract")],
    ["Value", ether(message.value)],
    ["Gas", `${count(output.gas_used)} of ${count(message.gas_limit)}`],
    ["Data", bytes(message.data)],
    ["Returned", bytes(output.return_data)],
  ]);
  const logs = output.logs.map((/** @type {Json} */ log) => [
    link("contracts", log.address),
    box("", ...log.topics.map((/** @type {string} */ topic) => box("", code(topic)))),
    bytes(log.data),
  ]);
  const saveGraph = (/** @type {string} */ format) =>
    button(`Value graph as ${format.toUpperCase()}`, () => download(`${path}/graph.${format}`, `graph.${format}`));
  return [
    element("h1", {}, `Transaction ${view.block}:${view.index}`, badge(output.status), badge(replay.matched ? "matched" : "mismatched")),
    !replay.matched && card("The replay differs from the record", differenceTable(replay.differences)),
    card("Message", summary, view.kind !== "transfer" && box("actions", ...["svg", "dot"].map(saveGraph))),
    card(
      "State differences",
      note(`Accounts read: ${count(reads.size)}. Slots read: ${count(slots)}. Accounts changed: ${count(output.writes.length)}.`),
      ...output.writes.map((/** @type {Json} */ write) => accountChanges(reads.get(write.address) ?? { address: write.address, storage: [] }, write)),
    ),
    logs.length > 0 && card("Logs", table(["Contract", "Topics", "Data"], logs)),
  ];
}
