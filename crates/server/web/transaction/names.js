// The artifacts that the user has added, by which calls, events and variables are named.

import { button, fileButton, labelled, select } from "../base/controls.js";
import { box, element, note } from "../base/dom.js";
import { counted } from "../base/format.js";
import { readJson } from "../base/json.js";
import { reload } from "../base/router.js";
import { ask } from "../base/server.js";

/** @import { Face, JsonObject } from "../api.js" */

/** @returns {JsonObject} */
export const addedNames = () => JSON.parse(sessionStorage.getItem("names") ?? "{}");

/** @type {(contracts: string[]) => HTMLElement} */
export function namesFold(contracts) {
  const names = addedNames();
  const added = Object.keys(names).length;
  const owner = select("names for", [["", "any contract, with no variables"], ...contracts]);
  const add = fileButton("names", "Choose an ABI or artifact…", async (file) => {
    /** @type {Face} */
    const { artifact } = await ask("v1/variables", "POST", await readJson(file));
    sessionStorage.setItem("names", JSON.stringify({ ...names, [owner.value || `abi ${added}`]: artifact }));
    await reload();
  });
  const forget = button("Forget them", () => {
    sessionStorage.removeItem("names");
    return reload();
  });
  return element(
    "details",
    {},
    element("summary", {}, added > 0 ? `Names, from ${counted(added, "file")} of yours` : "Add names"),
    note("Common standards are named already. A file serves for every transaction in this tab."),
    box("inline", labelled("for", owner), add, added > 0 && forget),
  );
}
