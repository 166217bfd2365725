// The addresses of the page's own views, and text whose accounts lead there.

import { badge, code, element, span } from "./dom.js";
import { brief, count } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Position } from "../api.js" */

/** @type {(path: string, ...children: Child[]) => HTMLAnchorElement} */
export const link = (path, ...children) => element("a", { href: `#/${path}` }, ...children);

/** @type {(path: string, label: string) => HTMLAnchorElement} */
export const linkButton = (path, label) => Object.assign(link(path, label), { className: "button" });

/** @type {(position: Position) => string} */
export const positionOf = ({ block, index }) => `${block}:${index}`;

/** @type {(number: number) => HTMLElement} */
export const blockLink = (number) => link(`blocks/${number}`, String(number));

/**
 * With a job, it leads to what that job has made of the transaction.
 * @type {(position: Position, job?: number) => HTMLElement}
 */
export function transactionLink(position, job) {
  const path = `transactions/${positionOf(position)}`;
  return link(job === undefined ? path : `jobs/${job}/${path}`, positionOf(position));
}

/** @type {(job: number, filter: string) => string} */
export const rowsPath = (job, filter) => `jobs/${job}/rows?${new URLSearchParams({ where: filter })}`;

/** @type {(address: string, label?: string) => HTMLElement} */
export const accountLink = (address, label = brief(address)) =>
  Object.assign(link(`accounts/${address}`, label), { className: "account", title: address });

/** Longer hex is call data, which its own place shows whole. */
const LONGEST_HEX = 66;

/**
 * A call or an event, with each address as a link.
 * @param {string} text
 * @param {(address: string) => HTMLElement} [linkOf]
 */
export function linked(text, linkOf = accountLink) {
  const parts = text.split(/\b(0x[\da-f]{40,}(?:\.\.\.)?)/).map((part, position) => {
    if (position % 2 === 0) return part;
    if (part.length === 42) return linkOf(part);
    if (part.length <= LONGEST_HEX) return element("span", { title: part }, brief(part));
    const size = part.endsWith("...") ? "" : ` (${count(part.length / 2 - 1)} bytes)`;
    return span("", `${part.slice(0, 10)}…${size}`);
  });
  return code(...parts);
}

/** @type {Record<string, string>} */
const STATUS_TONES = { success: "good", revert: "warning", halt: "bad" };

/** @type {(status: string) => HTMLElement} */
export const statusBadge = (status) => badge(status, STATUS_TONES[status]);
