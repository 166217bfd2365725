// What a transaction's accounts and amounts are called on its page.

import { span } from "../base/dom.js";
import { brief, count, inUnits } from "../base/format.js";
import { accountLink, linked } from "../base/links.js";

/** @import { Asset, Inspection } from "../api.js" */

export class Labels {
  /** @param {Inspection} inspection */
  constructor({ tokens, from }) {
    this.tokens = new Map(tokens.map((token) => [token.address, token]));
    this.sender = from;
  }

  /** Any token can take any symbol, so a part of the address stays. */
  account = (/** @type {string} */ address) => {
    const name = address === this.sender ? "sender" : this.tokens.get(address)?.symbol;
    return accountLink(address, name ? `${name}·${address.slice(-4)}` : brief(address));
  };

  /** @param {string} text */
  text(text) {
    return linked(text, this.account);
  }

  /**
   * @param {Asset} asset
   * @param {bigint} amount
   */
  amount(asset, amount) {
    if (asset.kind === "ether") return span("whole", `${inUnits(amount, 18)} ETH`);
    const token = this.account(asset.token);
    if (asset.kind === "numbered")
      return span("", `${count(amount)} × no. ${brief(String(BigInt(asset.id)))} of `, token);
    const decimals = this.tokens.get(asset.token)?.decimals ?? null;
    const digits = decimals === null ? `${count(amount)} base units of ` : `${inUnits(amount, decimals)} `;
    return span("whole", digits, token);
  }
}
