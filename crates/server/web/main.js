// Shows the view that the address names.

import { Refusal } from "./api.js";
import { blockView, contractView, overview } from "./archive.js";
import { box, card, element, present } from "./dom.js";
import { editorView } from "./editor.js";
import { jobView } from "./jobs.js";
import { transactionView } from "./transaction.js";

/**
 * Takes the last part of the address, ready for use in a path, and a signal that the view is left.
 * @typedef {(key: string, left: AbortSignal) => Promise<import("./dom.js").Child[]>} View
 */

/** @type {Map<string, View>} */
const VIEWS = new Map([
  ["jobs", jobView],
  ["scenario", editorView],
  ["blocks", blockView],
  ["contracts", contractView],
  ["transactions", transactionView],
]);

let current = new AbortController();

/** @returns {HTMLElement} */
function tokenForm() {
  const input = element("input", { type: "password", name: "token", required: true });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    show();
  };
  const title = sessionStorage.getItem("token") ? "That is not the server's token" : "This server needs its token";
  return card(title, element("form", { onsubmit }, input, box("actions", element("button", { className: "primary" }, "Continue"))));
}

/** @type {(error: Error) => HTMLElement[]} */
const failure = (error) => [
  error instanceof Refusal && error.problem.code === "unauthorized"
    ? tokenForm()
    : card("This cannot be shown", element("p", { className: "error" }, error.message)),
];

async function show() {
  current.abort();
  current = new AbortController();
  const left = current.signal;
  const [, name, key] = location.hash.split("/");
  const content = await (VIEWS.get(name) ?? overview)(encodeURIComponent(key ?? ""), left).catch(failure);
  if (!left.aborted) document.querySelector("main")?.replaceChildren(...present(content));
}

document.querySelector("#search")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const query = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("query")).trim();
  const view = /^[\d_,]+$/.test(query) ? "blocks" : /^0x[\da-f]{40}$/i.test(query) ? "contracts" : "transactions";
  if (query) location.hash = `#/${view}/${query.replace(/[_,]/g, "")}`;
});
addEventListener("hashchange", show);
show();
