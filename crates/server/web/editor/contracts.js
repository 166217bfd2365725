// The contracts of a draft.

import { button, fileButton, labelled } from "../base/controls.js";
import { box, card, code, element, fill, note } from "../base/dom.js";
import { counted } from "../base/format.js";
import { readJson } from "../base/json.js";
import { table } from "../base/lists.js";
import { faceOf } from "./draft.js";
import { CONTRACT } from "./keys.js";
import { boundInput, entryList, ItemList } from "./lines.js";

/** @import { Face } from "../api.js" */
/** @import { Child } from "../base/dom.js" */
/** @import { Contract } from "./draft.js" */

/** @typedef {(path: string) => void} SetVariable */

const FILE_KEYS = ["source", "artifact"];

/** @type {(contract: Contract, face: Face, setVariable: SetVariable) => Child[]} */
function faceNodes(contract, { variables, unusable }, setVariable) {
  const warnings = unusable.map((problem) => note(problem));
  if (!variables) return [note("This artifact has no storage layout, so its variables have no names."), ...warnings];
  const list = table(["Variable", "Type", ""], variables, ({ path, type, members }) => [
    code(path),
    members.length > 0 ? `${type}: ${members.join(", ")}` : type,
    button("Set", () => setVariable(`${contract.name}.${path}`)),
  ]);
  return [element("details", {}, element("summary", {}, counted(variables.length, "variable")), list), ...warnings];
}

/** @type {(contract: Contract, contracts: ItemList<Contract>, setVariable: SetVariable) => HTMLElement} */
function contractNode(contract, contracts, setVariable) {
  const { list, menu } = entryList(contract.entries, CONTRACT);
  const about = box("about");
  function describe() {
    const namesFile = contract.entries.some(({ key }) => FILE_KEYS.includes(key));
    const advice = namesFile && note("The server reads no files. To run it here, choose its artifact.");
    fill(about, ...(contract.face ? faceNodes(contract, contract.face, setVariable) : [advice]));
  }
  const chooser = fileButton("its artifact", "Its artifact…", async (file) => {
    contract.face = await faceOf(await readJson(file));
    list.remove(({ key }) => FILE_KEYS.includes(key));
    describe();
  });
  describe();
  const name = labelled("contract", boundInput(contract, "name", "contract", "its name"));
  return box("item", box("body", name, list.node, menu, chooser, about), contracts.tools(contract, "contract"));
}

/** @type {(contracts: Contract[], setVariable: SetVariable) => HTMLElement} */
export function contractsCard(contracts, setVariable) {
  const list = new ItemList("items", contracts, (contract, own) => contractNode(contract, own, setVariable));
  const deploy = fileButton("artifact", "Deploy an artifact…", async (file) => {
    const face = await faceOf(await readJson(file));
    const name = (face.contract ?? file.name.split(".")[0]).replace(/^./, (first) => first.toLowerCase());
    list.add({ name, face, entries: face.constructor.map((label) => ({ key: "args", label, text: "" })) });
  });
  const recorded = button("Use a recorded contract", () =>
    list.add({ name: "", entries: [{ key: "recorded", text: "" }] }),
  );
  return card(
    "Contracts",
    list.node,
    box("actions", deploy, recorded),
    note("An artifact is the JSON file that Foundry, Hardhat or solc writes for a contract."),
  );
}
