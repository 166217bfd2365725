// What the archive holds: in brief on the first page, and in full on its own.

import { box, card, code, element, fill, note, tiles } from "../base/dom.js";
import { count, counted, scaled, words } from "../base/format.js";
import { blockLink, link } from "../base/links.js";
import { table } from "../base/lists.js";
import { aboutServer, ask, poll } from "../base/server.js";
import { jobForm } from "../jobs/form.js";
import { jobList } from "../jobs/list.js";
import { meter } from "../report/charts.js";

/** @import { About, Info } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { Page, View } from "../base/router.js" */

/** @type {(text: string) => string} */
const quotedForShell = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** @type {(about: About) => HTMLElement} */
function emptyCard({ archive, sources }) {
  const record = `substate record --rpc URL --last 1h --archive ${quotedForShell(archive)}`;
  return card(
    "The archive is empty",
    element("p", {}, "Its folder is ", code(archive), ". To record the last hour from a node, run:"),
    element("pre", {}, record),
    sources.length > 0 && element("p", {}, "Or start a job of the type ", code("record"), " here."),
    element("p", {}, "With no node at hand, make a sample chain and serve that:"),
    element("pre", {}, "substate demo\nsubstate serve --archive substate-demo/archive"),
  );
}

/** @type {(info: Info) => HTMLElement} */
const figures = (info) =>
  tiles([
    ["Chain", info.chain?.name ?? String(info.chain?.rules.chain_id)],
    ["Blocks", link("archive", count(info.blocks))],
    ["Transactions", link("archive", count(info.transactions))],
    ["Gas", scaled(info.gas, "gas")],
    ["On disk", scaled(info.bytes.total, "B")],
  ]);

/** @type {(info: Info) => HTMLElement} */
function forks({ forks, verification }) {
  const most = Math.max(1, ...forks.map((fork) => fork.transactions));
  const levels = Object.entries(verification).map(([level, blocks]) => `${words(level)} (${count(blocks)})`);
  return card(
    "Forks",
    table(["Fork", "First block", "Last block", "Blocks", "Transactions", ""], forks, (fork) => [
      fork.fork,
      blockLink(fork.first_block),
      blockLink(fork.last_block),
      fork.blocks,
      fork.transactions,
      meter(fork.transactions / most),
    ]),
    note(`The blocks were checked against: ${levels.join(", ")}.`),
  );
}

/** @type {(info: Info) => HTMLElement} */
const ranges = ({ ranges }) =>
  card(
    `${counted(ranges.length, "range")} of blocks`,
    table(["First block", "Last block", "Blocks"], ranges, ({ first, last }) => [
      blockLink(first),
      blockLink(last),
      last - first + 1,
    ]),
  );

/**
 * A part of a page that is drawn again whenever the archive has changed.
 * @type {(page: Page, draw: (info: Info) => Child[]) => Promise<HTMLElement>}
 */
async function following(page, draw) {
  const about = await aboutServer();
  const node = box("stack");
  let drawn = "";
  const refresh = async () => {
    /** @type {Info} */
    const info = await ask("v1/archive");
    const state = JSON.stringify([info.ranges, info.transactions]);
    if (state !== drawn) fill(node, ...(info.blocks === 0 ? [emptyCard(about)] : draw(info)));
    drawn = state;
  };
  await refresh();
  page.whileShown((left) => poll(left, 5000, refresh, () => {}));
  return node;
}

/** @type {View} */
export const homeView = (page) =>
  Promise.all([following(page, (info) => [figures(info)]), jobForm(page), jobList(page)]);

/** @type {View} */
export const archiveView = async (page) => [
  element("h1", {}, "Archive", code((await aboutServer()).archive)),
  await following(page, (info) => [figures(info), forks(info), ranges(info)]),
];
