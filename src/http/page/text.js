// Text that clients chose, shown so that it can neither hide nor reorder what is around it; and commands to paste.

import { broker } from "./broker.js";
import { h } from "./dom.js";

/** As in `inspect/text.rs`: controls, what is invisible or turns text around, and a joiner that joins nothing. */
export const UNSAFE =
  /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]|(?<![^\p{ASCII}\p{Join_Control}])\p{Join_Control}(?![^\p{ASCII}\p{Join_Control}])/gu;
/** Beyond this, escapes are plain text, since an element for each would stall the browser. */
const MARKED_MAX = 500;

/** @param {string} character @param {number} digits */
export const hexOf = (character, digits) => character.charCodeAt(0).toString(16).padStart(digits, "0");

/** @param {string} character */
const escapeByte = (character) => ({ "\n": "\\n", "\r": "\\r", "\t": "\\t" })[character] ?? `\\x${hexOf(character, 2)}`;

/**
 * @param {string} text
 * @param {RegExp} pattern
 * @param {(match: string) => Child} mark
 * @returns {Child[]} The text, with each match replaced.
 */
function marked(text, pattern, mark) {
  const parts = [];
  let from = 0;
  for (const { 0: match, index } of text.matchAll(pattern)) {
    parts.push(text.slice(from, index), mark(match));
    from = index + match.length;
  }
  return [...parts, text.slice(from)];
}

/** @param {string} text @param {RegExp} pattern @param {(character: string) => string} escape */
function escaped(text, pattern, escape) {
  if ((text.match(pattern)?.length ?? 0) > MARKED_MAX) return text.replace(pattern, escape);
  return marked(text, pattern, (character) => h("span.escape", escape(character)));
}

/**
 * A name, key or value.
 * @param {string} text
 * @param {Api.Encoding | null} [encoding]
 */
export function shown(text, encoding = "text") {
  if (encoding === "base64") return h("bdi", escaped(atob(text), /[^ -~]/g, escapeByte));
  return h(
    "bdi",
    escaped(text, UNSAFE, (it) => (it < "\x80" ? escapeByte(it) : `\\u{${hexOf(it, 1)}}`)),
  );
}

/** One word for a shell. @param {string} word */
export function shellWord(word) {
  if (/^[\w./:@=-]+$/.test(word)) return word;
  const bytes = (/** @type {string} */ character) =>
    Array.from(new TextEncoder().encode(character), (byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  const quoted = word.replace(/['\\]/g, "\\$&").replace(UNSAFE, bytes);
  return `${quoted === word ? "" : "$"}'${quoted}'`;
}

/** The options that lead `lastword` to this broker, as this user. */
export function httpOptions() {
  const isSecure = location.protocol === "https:";
  const address = `${isSecure ? "https://" : ""}${location.hostname}:${location.port || (isSecure ? 443 : 80)}`;
  const user = broker.data?.user;
  return `--http ${shellWord(address)}${user ? ` --user ${shellWord(user)}` : ""}`;
}

/** Where Kafka's clients connect. */
export function bootstrap() {
  const { kafka_host: host, kafka_port: port } = broker.data ?? {};
  return shellWord(`${host?.includes(":") ? `[${host}]` : host || location.hostname}:${port}`);
}

/** A quoted name, something in backticks, a time, or a command, which ends its sentence. */
const SPECIAL = /"(?:[^"\\]|\\.)*"|`[^`]*`|\d{4}-[\d-]{5}T[\d:]{8}Z|(?<=: )(?:kafka-[a-z-]+\.sh|lastword groups) .*/gs;
/** The start of a command that calls the HTTP port. */
const REMOTE = /^lastword (erase|status|groups \w+)(?= )/;

/** @param {string} command */
function ledHere(command) {
  if (command.startsWith("kafka-")) return command.replace("HOST:PORT", bootstrap);
  return command.replace(REMOTE, (start) => `${start} ${httpOptions()}`);
}

/** A sentence of the broker's, with the commands in it led to this broker. @param {string} text */
export function sentence(text) {
  const safe = text.replace(UNSAFE, (it) => `\\u{${hexOf(it, 1)}}`);
  return marked(safe, SPECIAL, (part) => {
    if (part.startsWith('"')) return h("bdi", part);
    if (part.startsWith("`")) return h("code", ledHere(part.slice(1, -1)));
    return /^\d/.test(part) ? h("time", part) : h("code.command", ledHere(part));
  });
}
