// The keys of a scenario file, and how each is entered. docs/scenarios.md says what they do.

/**
 * @typedef {object} Key
 * @property {string} hint An example, or what applies if it is left out.
 * @property {"value" | "json"} [shape] It may be a list or a table, or is JSON. Otherwise it is text.
 * @property {boolean} [isList] It may be given several times, and the file has a list.
 * @property {[label: string, hint: string]} [named] Likewise, with a name for each; the file has a table.
 * @property {string} [suggests] The id of a list of suggestions for its name, or else for its text.
 *
 * @typedef {Record<string, Key>} Keys
 */

/** @type {Keys} */
const EXPECTATIONS = {
  "expect.reverts": { hint: "such as true, a reason, or SoldOut(1)", shape: "value" },
  "expect.returns": { hint: "such as 5, > 0 or [1, alice]", shape: "value" },
  "expect.variables": {
    hint: "such as 1 ether, or >= 5",
    shape: "value",
    named: ["variable", "such as token.balances[bob]"],
    suggests: "variables",
  },
  "expect.balances": { hint: "such as 9 ether", named: ["account", "such as alice"], suggests: "accounts" },
  "expect.events": { hint: "such as Transfer(alice, bob, _), or [] for none", isList: true },
  "expect.holds": { hint: "such as token.totalSupply() > $before", isList: true },
  "expect.gas": { hint: "such as < 60_000" },
  "expect.may_revert": { hint: "true or false", shape: "value" },
  "expect.text": { hint: "such as Thank you" },
  "expect.no_text": { hint: "such as Error" },
  "expect.no_fault": { hint: 'such as {"oracle": "reentrancy", "in": ["vault"]}', shape: "json" },
};

/** @type {Keys} */
const CHANGES = {
  set: {
    hint: "such as max",
    shape: "value",
    named: ["variable", "such as token.balances[alice]"],
    suggests: "variables",
  },
  block: { hint: "such as amsterdam", named: ["field", "such as fork, number or timestamp"], suggests: "block" },
};

/** @type {Keys} */
export const START = {
  name: { hint: "what it tests" },
  from: { hint: "an empty state, unless this names a recorded transaction" },
  ...CHANGES,
  unknown: { hint: "error or zero" },
  partial: { hint: "true or false", shape: "value" },
  guessed: { hint: "a value that is only a guess", isList: true },
  browser: { hint: "such as 20 seconds", shape: "value", named: ["field", "timeout or rpc"] },
  compiler: { hint: "settings of solc", shape: "json" },
};

export const END = EXPECTATIONS;

/** @type {Keys} */
export const ACCOUNT = {
  balance: { hint: "none, or such as 1 ether" },
  address: { hint: "one that follows from its name" },
  nonce: { hint: "such as 5" },
};

/** @type {Keys} */
export const CONTRACT = {
  recorded: { hint: "its address in the archive" },
  args: { hint: "for the constructor", shape: "value", isList: true },
  from: { hint: "such as alice", suggests: "accounts" },
  value: { hint: "such as 1 ether" },
  address: { hint: "where to put it" },
  at: { hint: "where a step will create it" },
  implementation: { hint: "the contract that it is a proxy of" },
  libraries: { hint: "a contract", named: ["library", "its name in the artifact"] },
  balance: { hint: "such as 1 ether" },
  nonce: { hint: "such as 1" },
  code: { hint: "in hex" },
  storage: { hint: "such as 0x1", named: ["slot", "such as 0x0"] },
  zero_slots: { hint: "such as 0x2", isList: true },
  source: { hint: "a file, which only the command line compiles" },
  artifact: { hint: "a file, which only the command line reads" },
};

/** @type {Keys} */
export const STEP = {
  call: { hint: "such as token.transfer(bob, 1 ether)", suggests: "functions" },
  from: { hint: "the first account", suggests: "accounts" },
  value: { hint: "no ether" },
  ...EXPECTATIONS,
  save: { hint: "a name for its result, to use as $name", isList: true },
  args: { hint: "such as [bob, 5]", shape: "value" },
  data: { hint: "in hex" },
  gas: { hint: "such as 100_000" },
  name: { hint: "its title in the report" },
  replay: { hint: "true", shape: "value" },
  wait: { hint: "such as 2 days" },
  ...CHANGES,
  balances: { hint: "such as 5 ether", named: ["account", "such as alice"], suggests: "accounts" },
  open: { hint: "such as http://localhost:3000/?shop={shop}" },
  find: { hint: "such as #total" },
  click: { hint: "such as Buy" },
  type: { hint: "such as 3" },
  select: { hint: "such as Gold" },
  in: { hint: "the element found last" },
  reaction: { hint: "as in a fuzz finding", shape: "json" },
  context: { hint: "as in a fuzz finding", shape: "json" },
};

/**
 * The keys that each kind of step starts with. Those after the first may be left empty.
 * @type {Record<string, string[]>}
 */
export const STEP_KINDS = {
  call: ["call", "from", "value"],
  replay: ["replay"],
  wait: ["wait"],
  "set variable": ["set"],
  "set balance": ["balances"],
  "set block": ["block"],
  "expect variable": ["expect.variables"],
  "expect balance": ["expect.balances"],
  "expect event": ["expect.events"],
  "expect condition": ["expect.holds"],
  open: ["open", "from"],
  click: ["click"],
  type: ["type", "in"],
  select: ["select", "in"],
  find: ["find"],
  "expect text": ["expect.text"],
};

export const BLOCK_FIELDS = [
  "fork",
  "number",
  "timestamp",
  "chain_id",
  "coinbase",
  "gas_limit",
  "base_fee",
  "blob_base_fee",
  "prev_randao",
  "slot_number",
];
