// Talking to the server. `/openapi.json` describes the documents, so they are not typed again here.

/** @typedef {any} Json */

/** An answer in the API's error shape. */
export class Refusal extends Error {
  /** @param {Json} problem */
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
export async function send(path, options) {
  const headers = new Headers({ "Content-Type": "application/json" });
  const token = sessionStorage.getItem("token");
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

/** @type {(path: string, method?: string, body?: Json) => Promise<Json>} */
export const ask = async (path, method = "GET", body = undefined) =>
  (await send(path, { method, body: JSON.stringify(body) })).json();

/** @type {(path: string, name: string) => Promise<void>} */
export async function download(path, name) {
  // A plain link streams to disk, but cannot carry a token.
  const href = sessionStorage.getItem("token") ? URL.createObjectURL(await (await send(path)).blob()) : path;
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

/** @type {(text: string, name: string) => void} */
export const saveText = (text, name) =>
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([text])), download: name }).click();

/**
 * Calls `tick` now and then at intervals, until it returns true or the view is left.
 * @param {AbortSignal} left
 * @param {number} milliseconds
 * @param {() => Promise<boolean | void>} tick
 */
export async function poll(left, milliseconds, tick) {
  // The server may be restarting, so only the first failure is the view's.
  const again = () => setTimeout(async () => left.aborted || (await tick().catch(() => false)) || again(), milliseconds);
  if (!(await tick())) again();
}
