// The search box.

import { messageOf, showFailure } from "../base/alerts.js";
import { go } from "../base/router.js";
import { ask, Refusal } from "../base/server.js";

/** @import { Block, Entry } from "../api.js" */

/**
 * @template Answer
 * @param {string} path
 * @returns {Promise<Answer | undefined>}
 */
async function lookUp(path) {
  try {
    return await ask(path);
  } catch (error) {
    if (error instanceof Refusal && error.problem.code === "not_found") return undefined;
    throw error;
  }
}

/** @type {(hash: string) => Promise<string>} */
async function pathOfHash(hash) {
  /** @type {Entry | undefined} */
  const transaction = await lookUp(`v1/transactions/${hash}`);
  if (transaction) return `transactions/${transaction.block}:${transaction.index}`;
  /** @type {Block | undefined} */
  const block = await lookUp(`v1/blocks/${hash}`);
  if (block) return `blocks/${block.number}`;
  throw new Error(`No transaction and no block in the archive has the hash ${hash}.`);
}

/** @type {(query: string) => Promise<string>} */
async function pathOf(query) {
  // Text that is copied from a page or a chat may have spaces that cannot be seen.
  const plain = query.toLowerCase().replace(/[\s\p{Cf}"'“”‘’`]/gu, "");
  const digits = plain.replace(/^0x/, "");
  if (/^[\da-f]{64}$/.test(digits)) return pathOfHash(`0x${digits}`);
  if (/^[\da-f]{40}$/.test(digits)) return `accounts/0x${digits}`;
  const number = plain.replace(/^#|[_,](?=\d{3}(?!\d))/g, "");
  // Two numbers with a space between them are not one number.
  const isSplit = /\d\s+(?!\d{3}(?!\d))\d/.test(query);
  if (/^\d+$/.test(number) && !isSplit) return `blocks/${number}`;
  if (/^\d+:\d+$/.test(number) && !isSplit) return `transactions/${number}`;
  throw new Error(`“${query}” is not a hash, an address, a block number or BLOCK:INDEX.`);
}

export function startSearch() {
  const form = document.querySelector("#search");
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    const query = form.querySelector("input")?.value.trim();
    if (query) pathOf(query).then(go, (error) => showFailure(messageOf(error)));
  });
}
