// Shows the view that the address names. Going back shows a page as it was left.

import { messageOf, showFailure } from "./alerts.js";
import { box, card, element, fill, note } from "./dom.js";
import { tokenForm } from "./token.js";

/** @import { Child } from "./dom.js" */

/** @typedef {(page: Page, ...keys: string[]) => Promise<Child[]>} View The keys are fit for a path. */

const KEPT_PAGES = 20;

/** One entry of the browser's history. */
export class Page {
  node = box("stack", Object.assign(note("Loading…"), { className: "faint loading" }));
  scroll = 0;
  /** @type {((left: AbortSignal) => void)[]} */
  #tasks = [];
  #visit = new AbortController();

  /** @param {URLSearchParams} query */
  constructor(query) {
    this.query = query;
  }

  /**
   * Starts a task now, and again each time that the user comes back.
   * @param {(left: AbortSignal) => void} task
   */
  whileShown(task) {
    this.#tasks.push(task);
    if (!this.#visit.signal.aborted) task(this.#visit.signal);
  }

  /**
   * Puts a choice into the address, so that it outlasts a reload and can be passed on.
   * @param {string} name
   * @param {string} value
   */
  remember(name, value) {
    if (value) this.query.set(name, value);
    else this.query.delete(name);
    const path = location.hash.split("?")[0] || "#/";
    history.replaceState(history.state, "", this.query.size > 0 ? `${path}?${this.query}` : path);
  }

  leave() {
    this.scroll = scrollY;
    this.#visit.abort();
  }

  resume() {
    this.#visit = new AbortController();
    for (const task of this.#tasks) task(this.#visit.signal);
  }
}

/** @type {Map<string, Page>} */
const kept = new Map();
/** @type {[RegExp, View][]} */
let routes = [];
/** @type {Page | undefined} */
let current;

/** @type {(page: Page | undefined, node: Element) => void} */
function put(page, node) {
  current?.leave();
  current = page;
  showFailure(null);
  document.querySelector("main")?.replaceChildren(node);
}

/** @type {(page: Page, path: string) => Promise<Child[]>} */
async function draw(page, path) {
  for (const [pattern, view] of routes) {
    const keys = pattern.exec(path)?.slice(1);
    if (keys) return view(page, ...keys.map((key) => encodeURIComponent(decodeURIComponent(key))));
  }
  throw new Error("There is no such page.");
}

function setTitle() {
  const heading = document.querySelector("h1")?.firstChild?.textContent;
  document.title = heading ? `${heading} · substate` : "substate";
}

async function show() {
  const earlier = kept.get(history.state);
  if (earlier) {
    put(earlier, earlier.node);
    earlier.resume();
    scrollTo(0, earlier.scroll);
    setTitle();
    return;
  }
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const page = new Page(new URLSearchParams(query));
  const entry = String(Math.random());
  history.replaceState(entry, "");
  put(page, page.node);
  scrollTo(0, 0);
  try {
    fill(page.node, ...(await draw(page, path)));
    kept.set(entry, page);
    for (const old of [...kept.keys()].slice(0, -KEPT_PAGES)) kept.delete(old);
  } catch (error) {
    fill(page.node, card("This cannot be shown", element("p", { className: "error" }, messageOf(error))));
  }
  setTitle();
}

/** Draws the present address anew. */
export function reload() {
  kept.delete(history.state);
  return show();
}

/** @type {(path: string) => void} */
export function go(path) {
  if (location.hash === `#/${path}`) reload();
  else location.hash = `#/${path}`;
}

/** @type {(views: [RegExp, View][]) => void} */
export function start(views) {
  routes = views;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", show);
  // Several requests of one page are refused at once, and the form must outlast them.
  addEventListener("unauthorized", () => current && put(undefined, tokenForm(reload)));
  show();
}
