// The front end of contracts/Shop.sol. It finds its wallet through EIP-6963, and the shop in its URL.

const SELECTORS = { priceOf: "0x87fe26a8", buy: "0x07c1b95d", balances: "0x27e235e3" };

const shop = new URLSearchParams(location.search).get("shop");
const form = document.forms[0];

/** @type {Promise<{request: (call: {method: string, params: unknown[]}) => Promise<any>}>} */
const wallet = new Promise((resolve) => {
  addEventListener("eip6963:announceProvider", (event) => resolve(/** @type {CustomEvent} */ (event).detail.provider));
  dispatchEvent(new Event("eip6963:requestProvider"));
});

/** @type {(method: string, ...params: unknown[]) => Promise<any>} */
const ask = async (method, ...params) => (await wallet).request({ method, params });

/** @type {(name: keyof typeof SELECTORS, ...values: string[]) => object} */
const call = (name, ...values) => ({ to: shop, data: SELECTORS[name] + values.map((value) => BigInt(value).toString(16).padStart(64, "0")).join("") });

/** @type {(id: string, text: string) => void} */
const show = (id, text) => document.getElementById(id)?.replaceChildren(text);

/** @returns {Promise<void>} */
async function buy() {
  const [from] = await ask("eth_accounts");
  const order = [form.tier.value, form.quantity.value];
  const price = BigInt(await ask("eth_call", call("priceOf", ...order), "latest"));
  const hash = await ask("eth_sendTransaction", { ...call("buy", ...order), from, value: `0x${price.toString(16)}` });
  let receipt;
  while (!(receipt = await ask("eth_getTransactionReceipt", hash))) await new Promise((resume) => setTimeout(resume, 1000));
  if (receipt.status !== "0x1") throw new Error("the shop refused it");
  show("status", `Thank you. Your points: ${BigInt(await ask("eth_call", call("balances", from), "latest"))}`);
}

document.getElementById("connect")?.addEventListener("click", async () => {
  show("account", `Connected as ${(await ask("eth_requestAccounts"))[0]}`);
  form.hidden = false;
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show("status", "Waiting for the wallet");
  buy().catch((error) => show("status", `The purchase failed: ${error.message}`));
});
