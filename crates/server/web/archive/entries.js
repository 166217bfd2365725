// Transactions in a list.

import { brief } from "../base/format.js";
import { accountLink, link, positionOf, statusBadge, transactionLink } from "../base/links.js";
import { Grid } from "../base/lists.js";

/** @import { Entry } from "../api.js" */

const HEADINGS = ["Position", "Hash", "Kind", "From", "To", "Status", "Gas"];

export class EntryGrid extends Grid {
  constructor() {
    super(HEADINGS, (column) => column === HEADINGS.length - 1);
  }

  /** @param {Entry} entry */
  rowOf(entry) {
    return this.row([
      transactionLink(entry),
      Object.assign(link(`transactions/${positionOf(entry)}`, brief(entry.hash)), { className: "account" }),
      entry.kind,
      accountLink(entry.from),
      entry.to && accountLink(entry.to),
      statusBadge(entry.status),
      entry.gas_used,
    ]);
  }
}
