// Values before and after.

import { badge, box, card, code, element } from "../base/dom.js";
import { count, counted, ether } from "../base/format.js";
import { accountLink, linked } from "../base/links.js";
import { inBatches, table } from "../base/lists.js";

/** @import { ChangedAccount, Difference } from "../api.js" */

const SHOWN_ACCOUNTS = 10;
const SHOWN_VALUES = 8;

/** @type {(differences: Difference[], sides: string[], atFirst?: number) => HTMLElement} */
export const differenceTable = (differences, sides, atFirst = 20) =>
  box(
    "differences",
    table(
      ["", ...sides],
      differences,
      ({ field, recorded, replayed }) => [
        linked(field),
        element("del", {}, code(recorded)),
        element("ins", {}, code(replayed)),
      ],
      { atFirst },
    ),
  );

/** @type {(account: ChangedAccount) => Difference[]} */
function differencesOf({ address, nonce_before, nonce_after, changes }) {
  const differences = changes.map(({ subject, name, before, after }) => {
    if (subject === "balance") return { field: subject, recorded: ether(before), replayed: ether(after) };
    return { field: subject === "code" ? subject : name.replace(`${address}.`, ""), recorded: before, replayed: after };
  });
  const nonce = { field: "nonce", recorded: count(nonce_before ?? 0), replayed: count(nonce_after ?? 0) };
  return nonce.recorded === nonce.replayed ? differences : [nonce, ...differences];
}

/** @type {(account: ChangedAccount) => HTMLElement[]} */
function accountChanges(account) {
  const fate =
    account.nonce_before === null ? badge("created", "good") : account.nonce_after === null && badge("deleted", "bad");
  const title = element("h3", {}, accountLink(account.address, account.address), " ", fate);
  return [title, differenceTable(differencesOf(account), [], SHOWN_VALUES)];
}

/** @type {(accounts: ChangedAccount[]) => HTMLElement} */
export function changesCard(accounts) {
  const body = box("");
  const more = inBatches(body, accounts, accountChanges, SHOWN_ACCOUNTS);
  return card(`State before and after, in ${counted(accounts.length, "account")}`, body, more);
}
