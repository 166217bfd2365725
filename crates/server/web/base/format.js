// Numbers, times and names as people read them.

/** @type {(name: string) => string} */
export const words = (name) => name.replaceAll("_", " ");

/** @type {(hex: string) => string} */
export const brief = (hex) => (hex.length > 22 ? `${hex.slice(0, 8)}…${hex.slice(-4)}` : hex);

/** @type {(value: number | bigint) => string} */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });

/** @type {(value: number, noun: string) => string} */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {(share: number) => string} */
export function percent(share) {
  // One mismatch in a million must not round to none.
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
}

/** @type {(value: number, unit: string) => string} */
export function scaled(value, unit) {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(value) / 3)));
  const digits = (value / 1000 ** power).toLocaleString("en", { maximumSignificantDigits: 3 });
  return `${digits} ${["", "k", "M", "G", "T", "P"][power]}${unit}`;
}

/** @type {[number, string][]} */
const TIME_UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  const [length, name] = TIME_UNITS.find(([length]) => seconds >= length) ?? [0.001, "ms"];
  return `${(seconds / length).toLocaleString("en", { maximumSignificantDigits: 3 })} ${name}`;
}

/** @type {(unixSeconds: number) => string} */
export const time = (unixSeconds) => new Date(unixSeconds * 1000).toUTCString();

/**
 * An amount of the smallest unit in whole ones, with every digit.
 * @type {(amount: bigint, decimals: number) => string}
 */
export function inUnits(amount, decimals) {
  if (amount < 0) return `-${inUnits(-amount, decimals)}`;
  const unit = 10n ** BigInt(decimals);
  const fraction = (amount % unit).toString().padStart(decimals, "0").replace(/0+$/, "");
  return count(amount / unit) + (fraction ? `.${fraction}` : "");
}

/** @type {(wei: string) => string} */
export const ether = (wei) => `${inUnits(BigInt(wei), 18)} ETH`;
