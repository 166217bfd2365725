// Talking to the server.

import { showOutage } from "./alerts.js";
import { element } from "./dom.js";
import { parseExactly } from "./json.js";

/** @import { About, Json, Problem } from "../api.js" */

/** An answer in the API's error shape. */
export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

/** What a header can carry. */
const TOKEN = /^[ -~]+$/;

/** @type {(token: string) => boolean} */
export const couldBeToken = (token) => TOKEN.test(token);

/** @type {(path: string, method?: string, body?: Json) => Promise<Response>} */
export async function send(path, method = "GET", body = undefined) {
  const headers = new Headers({ "Content-Type": "application/json" });
  const token = sessionStorage.getItem("token");
  if (token && couldBeToken(token)) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch((cause) => {
    showOutage(true);
    throw new Error("The server does not answer.", { cause });
  });
  showOutage(false);
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  // A proxy in front of the server answers in its own way.
  const other = { message: `The server answers ${response.status}.`, code: "unknown", field: null };
  throw new Refusal(await response.json().catch(() => other));
}

/**
 * @template Answer
 * @param {string} path
 * @param {string} [method]
 * @param {Json} [body]
 * @returns {Promise<Answer>}
 */
export const ask = async (path, method, body) => (await send(path, method, body)).json();

/**
 * The same, for an answer that has the user's own numbers.
 * @template Answer
 * @param {string} path
 * @param {string} [method]
 * @param {Json} [body]
 */
export const askExactly = async (path, method, body) =>
  /** @type {Answer} */ (parseExactly(await (await send(path, method, body)).text()));

/**
 * Asks until it has been answered once.
 * @template Answer
 * @param {string} path
 * @returns {() => Promise<Answer>}
 */
export function remembered(path) {
  /** @type {Answer | undefined} */
  let answer;
  return async () => (answer ??= await /** @type {Promise<Answer>} */ (ask(path)));
}

/** @type {() => Promise<About>} */
export const aboutServer = remembered("v1/server");

/** @type {(content: Blob | string, name: string) => void} */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A plain link could carry no token, and would fail in silence.
 * @type {(path: string, name: string) => Promise<void>}
 */
export const download = async (path, name) => save(await (await send(path)).blob(), name);

/**
 * Calls `tick` now and then at intervals, until it returns true or `left` is aborted.
 * @param {AbortSignal} left
 * @param {number} milliseconds
 * @param {() => Promise<boolean | void>} tick
 * @param {(error: unknown) => void} onFailure The server may be restarting, so it goes on.
 */
export async function poll(left, milliseconds, tick, onFailure) {
  while (!left.aborted && !(await tick().catch(onFailure))) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
