// One transaction, as it was recorded.

import { button, copyButton } from "../base/controls.js";
import { badge, box, card, code, element, facts, note, span } from "../base/dom.js";
import { count, counted, ether, time, words } from "../base/format.js";
import { accountLink, blockLink, linkButton, positionOf, statusBadge } from "../base/links.js";
import { ask, download } from "../base/server.js";
import { changesCard, differenceTable } from "./changes.js";
import { comparison } from "./comparison.js";
import { flameGraph } from "./flame.js";
import { hexDump } from "./hex.js";
import { Labels } from "./labels.js";
import { movementsCard } from "./movements.js";
import { addedNames, namesFold } from "./names.js";
import { CallTree } from "./tree.js";

/** @import { Inspection, Replay } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { View } from "../base/router.js" */

/** @type {(tx: string) => Promise<Inspection>} */
export const inspect = (tx) => ask(`v1/transactions/${tx}/inspection`, "POST", addedNames());

/** @type {(tx: Inspection, replay: Replay, labels: Labels) => HTMLElement} */
function summaryCard(tx, replay, labels) {
  const position = positionOf(tx);
  const outermost = tx.calls.at(0);
  const recipient = tx.to ?? outermost?.to;
  const reason = outermost && !outermost.succeeded && span("error", " ", labels.text(outermost.result));
  const forkUrl = new URL(`rpc/${position}`, location.href).href;
  const needsToken = sessionStorage.getItem("token") !== null;
  const saveGraph = (/** @type {string} */ format) =>
    button(`Value graph as ${format.toUpperCase()}`, () =>
      download(`v1/transactions/${position}/graph.${format}`, `graph-${tx.block}-${tx.index}.${format}`),
    );
  return card(
    "Summary",
    facts([
      ["Status", span("", statusBadge(tx.status), reason)],
      ["Replay", replay.matched ? badge("equals the record", "good") : badge("differs from the record", "bad")],
      ["Hash", code(tx.hash)],
      [
        "Block",
        span(
          "",
          blockLink(tx.block),
          `, ${time(tx.timestamp)} (${tx.fork}; checked against ${words(tx.verification)})`,
        ),
      ],
      ["From", span("", accountLink(tx.from, tx.from), ` with nonce ${count(tx.nonce)}`)],
      [tx.to ? "To" : "Creates", recipient && accountLink(recipient, recipient)],
      ["Value", ether(tx.value)],
      ["Gas", `${count(tx.gas_used)} of ${count(tx.gas_limit)}, for a fee of ${ether(tx.fee)}`],
      ["Fork URL", span("", code(forkUrl), needsToken && span("faint", " with the token as its password"))],
    ]),
    box(
      "actions",
      linkButton(`scenario?from=${position}`, "Start a scenario from it"),
      copyButton("Copy the fork URL", forkUrl),
      ...(tx.kind === "transfer" ? [] : ["svg", "dot"].map(saveGraph)),
    ),
  );
}

/** @type {(tx: Inspection, labels: Labels) => HTMLElement} */
function callsCard(tx, labels) {
  const tree = new CallTree(tx, labels);
  const { gas_used } = tx.calls[0];
  const caption = `The calls use ${count(gas_used)} gas, before the transaction's own cost and its refund.`;
  return card(
    `Calls (${count(tx.calls.length + tx.unlisted_calls)})`,
    gas_used > 0 && flameGraph(tx.calls, labels, (call) => tree.reveal(call)),
    gas_used > 0 && note(caption),
    tree.node,
    namesFold([...new Set(tx.calls.map((call) => call.to))]),
  );
}

/**
 * `beforeDetail` goes between what the transaction did and the detail of that.
 * @type {(tx: Inspection, beforeDetail?: Child) => Promise<Child[]>}
 */
export async function recorded(tx, beforeDetail = null) {
  /** @type {Replay} */
  const replay = await ask(`v1/transactions/${positionOf(tx)}/replay`, "POST");
  const labels = new Labels(tx);
  const dataTitle = `${tx.to ? "Call data" : "Init code"} (${counted(tx.data.length / 2 - 1, "byte")})`;
  return [
    !replay.matched &&
      card(
        "The replay differs from the record",
        differenceTable(replay.differences, ["Recorded", "Replayed"]),
        note("The calls, movements and state below are those of the replay."),
      ),
    summaryCard(tx, replay, labels),
    tx.movements.length > 0 && movementsCard(tx.movements, labels),
    tx.calls.length > 0 && callsCard(tx, labels),
    beforeDetail,
    changesCard(tx.accounts),
    tx.data !== "0x" && card(dataTitle, hexDump(tx.data), box("actions", copyButton("Copy the data", tx.data))),
  ];
}

/** @type {View} */
export async function transactionView(_, key) {
  const tx = await inspect(key);
  const { block, index } = tx;
  const neighbours = box(
    "actions",
    index > 0 && linkButton(`transactions/${block}:${index - 1}`, `← ${block}:${index - 1}`),
    index + 1 < tx.block_transactions && linkButton(`transactions/${block}:${index + 1}`, `${block}:${index + 1} →`),
  );
  return [
    element("h1", {}, `Transaction ${positionOf(tx)}`, neighbours),
    ...(await recorded(tx, await comparison(tx))),
  ];
}
