// The views, by their addresses.

import { accountView } from "./archive/account.js";
import { blockView } from "./archive/block.js";
import { archiveView, homeView } from "./archive/contents.js";
import { startSearch } from "./archive/search.js";
import { start } from "./base/router.js";
import { editorView } from "./editor/view.js";
import { jobView } from "./jobs/job.js";
import { jobsView } from "./jobs/list.js";
import { blockRowView, rowView } from "./jobs/row.js";
import { rowsView } from "./jobs/rows.js";
import { transactionView } from "./transaction/view.js";

startSearch();
start([
  [/^$/, homeView],
  [/^archive$/, archiveView],
  [/^blocks\/([^/]+)$/, blockView],
  [/^(?:accounts|contracts)\/([^/]+)$/, accountView],
  [/^transactions\/([^/]+)$/, transactionView],
  [/^jobs$/, jobsView],
  [/^jobs\/(\d+)$/, jobView],
  [/^jobs\/(\d+)\/rows$/, rowsView],
  [/^jobs\/(\d+)\/transactions\/([^/]+)$/, rowView],
  [/^jobs\/(\d+)\/blocks\/(\d+)$/, blockRowView],
  [/^scenario$/, editorView],
]);
