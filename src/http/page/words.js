// Numbers, sizes and times in words.

import { now } from "./broker.js";
import { h } from "./dom.js";

/** Settings say "never" with the largest number there is. */
const FOR_EVER_MS = 1000 * 365 * 86_400_000;

/** @param {Api.Int} amount */
export const number = (amount) => amount.toLocaleString("en", { maximumFractionDigits: amount < 100 ? 1 : 0 });

/** @param {Api.Int} amount @param {string} noun */
export const count = (amount, noun) =>
  `${number(amount)} ${noun}${amount === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;

/** @param {number[]} amounts */
export const sum = (amounts) => amounts.reduce((a, b) => a + b, 0);

/**
 * The offsets from `first` up to, and without, `end`.
 * @param {Api.Int} first
 * @param {Api.Int} end
 */
export function offsets(first, end) {
  const last = BigInt(end) - 1n;
  return last > first ? `${first}–${last}` : `${first}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {Api.Int} ms */
export const isForEver = (ms) => ms >= FOR_EVER_MS;

/** A length of time, in its two largest units. @param {Api.Int} ms */
export function span(ms) {
  if (isForEver(ms)) return "for ever";
  const seconds = Math.ceil(Number(ms) / 1000);
  const parts = Object.entries({
    d: seconds / 86400,
    h: (seconds / 3600) % 24,
    min: (seconds / 60) % 60,
    s: seconds % 60,
  });
  const largest = parts.findIndex(([, amount]) => amount >= 1);
  const shown = parts.slice(largest, largest + 2).filter(([, amount]) => amount >= 1);
  return shown.map(([unit, amount]) => `${Math.floor(amount)} ${unit}`).join(" ") || "0 s";
}

/** In UTC, as in the broker's own sentences. A producer may send any number. @param {Api.Int} ms */
export function time(ms) {
  if (ms < 0 || ms >= Date.UTC(10_000)) return `${ms} ms`;
  return h("time", new Date(Number(ms)).toISOString().replace(/\.\d+/, ""));
}

/** @param {Api.Int} atMs */
export function countdown(atMs) {
  const leftMs = Number(atMs) - now();
  if (isForEver(leftMs)) return h("time", "never");
  return h("time", leftMs > 0 ? `in ${span(leftMs)}` : leftMs > -2000 ? "now" : `${span(-leftMs)} late`);
}

/** @param {number} atMs */
export const ago = (atMs) => `${span(Math.max(0, now() - atMs))} ago`;
