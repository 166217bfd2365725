// The transactions of a contract, or of any other account.

import { button } from "../base/controls.js";
import { box, card, code, element, fill } from "../base/dom.js";
import { counted } from "../base/format.js";
import { linkButton } from "../base/links.js";
import { paged } from "../base/paging.js";
import { ask } from "../base/server.js";
import { EntryGrid } from "./entries.js";

/** @import { Entry, Paged } from "../api.js" */
/** @import { View } from "../base/router.js" */

/** @type {(path: string) => Promise<HTMLElement[]>} */
async function transactions(path) {
  const grid = new EntryGrid();
  const list = paged({
    start: "0:0",
    fetch: (from, limit) => /** @type {Promise<Paged<Entry, string>>} */ (ask(`${path}?from=${from}&limit=${limit}`)),
    add(entries) {
      grid.body.append(...entries.map((entry) => grid.rowOf(entry)));
      grid.node.hidden = grid.body.childElementCount === 0;
    },
    describe: (found, next) =>
      `${counted(found, "transaction")} ${next === null ? "in the archive" : `up to block ${next.split(":")[0]}`}.`,
    isWanted: () => grid.node.isConnected,
  });
  await list.begin();
  return [grid.node, list.footer];
}

/** @type {View} */
export async function accountView(_, address) {
  const reaching = `v1/contracts/${address}/transactions`;
  const involving = async () =>
    card("Transactions that it has a part in", ...(await transactions(`v1/accounts/${address}/transactions`)));
  /** @type {Paged<Entry, string>} */
  const { results } = await ask(`${reaching}?limit=1`);
  if (results.length === 0) return [element("h1", {}, "Account", code(address)), await involving()];

  const list = box("stack");
  const widen = button("Also search payments and events", async () => fill(list, await involving()));
  fill(list, card("Transactions that reach it", ...(await transactions(reaching)), box("actions", widen)));
  const study = linkButton(`jobs?address=${address}`, "Start a job on it");
  return [element("h1", {}, "Contract", code(address), box("actions", study)), list];
}
