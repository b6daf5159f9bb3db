// Keys, values and headers. JSON is laid out from its own text, so numbers, order and repeated names stay as written.

import { h } from "./dom.js";
import { UNSAFE, hexOf, shown } from "./text.js";
import { count, size } from "./words.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const PAYLOAD = ',"payload":';
/** More would stall the browser. */
const COLOURED_TOKENS_MAX = 5000;
const INDENTED_TOKENS_MAX = 200_000;
const HEADERS_MAX = 200;
const INDENT_MAX = 20;
const GIST_CHARACTERS = 60;

/** @param {string} spelled @param {Api.Encoding | null | undefined} encoding */
const byteLength = (spelled, encoding) =>
  encoding === "base64" ? atob(spelled).length : new TextEncoder().encode(spelled).length;

/**
 * Kafka Connect's JSON puts the same long schema before every key and value.
 * @param {string} text
 */
function payloadOf(text) {
  const at = text.startsWith('{"schema":') && text.endsWith("}") ? text.indexOf(PAYLOAD) : -1;
  return at < 0 ? undefined : text.slice(at + PAYLOAD.length, -1);
}

/** @param {string} text */
function isJsonDocument(text) {
  try {
    return /^\s*[{[]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/** @param {string} json @returns {Child} */
function formatted(json) {
  const tokens = json.match(TOKEN) ?? [];
  if (tokens.length > INDENTED_TOKENS_MAX) return shown(json);
  /** @type {Child[][]} */
  const lines = [[]];
  let depth = 0;
  let schemaLines = 0;
  const breakLine = () => lines.push([`\n${"  ".repeat(Math.min(depth, INDENT_MAX))}`]);
  tokens.forEach((token, index) => {
    if (token === "}" || token === "]") {
      depth -= 1;
      breakLine();
    }
    if (depth === 1 && token === '"payload"') schemaLines ||= lines.length - 1;
    const kind = !token.startsWith('"')
      ? /^[-\w]/.test(token) && "literal"
      : tokens[index + 1] === ":"
        ? "name"
        : "string";
    const safe = kind
      ? token.replace(UNSAFE, (it) => `\\u${hexOf(it, 4)}`)
      : token.replace(/\s/g, "").replace(":", ": ");
    lines[lines.length - 1].push(kind && tokens.length <= COLOURED_TOKENS_MAX ? h(`bdi.${kind}`, safe) : safe);
    if (token === "{" || token === "[") depth += 1;
    if (token === "{" || token === "[" || token === ",") breakLine();
  });
  if (tokens.length > COLOURED_TOKENS_MAX) return lines.flat().join("");
  if (schemaLines < 3 || !payloadOf(json)) return lines;
  const [[, ...opening], [indent, ...first], ...schema] = lines.slice(1, schemaLines);
  const [[margin, ...payload], ...rest] = lines.slice(schemaLines);
  const unbroken = (/** @type {Child} */ start) => String(start).slice(1);
  const folded = h("details", h("summary", "  ", opening), unbroken(indent), first, schema);
  return [lines[0], folded, unbroken(margin), payload, rest];
}

/** @type {WeakMap<Api.Valued, Child>} */
const laidOut = new WeakMap();

/**
 * The whole of a value, or as much as the broker sent, and then it says so.
 * @param {Api.Valued} record
 */
export function value(record) {
  const { value: text, value_encoding: encoding, value_bytes: wholeBytes } = record;
  if (text === null) return h("span.value.stone", "† null");
  if (text === "") return h("span.value.soft", "(empty)");
  if (!laidOut.has(record)) {
    const isStart = isCut(record);
    const isJson = !isStart && encoding !== "base64" && isJsonDocument(text);
    laidOut.set(record, [
      h("pre.value", isJson ? formatted(text) : shown(text, encoding), isStart && "…"),
      isStart && h("small.cut", `cut: the first ${size(byteLength(text, encoding))} of ${size(wholeBytes ?? 0)}`),
    ]);
  }
  return laidOut.get(record);
}

/** @param {Api.Valued} record */
export const isCut = ({ value: text, value_encoding: encoding, value_bytes: wholeBytes }) =>
  text !== null && byteLength(text, encoding) < (wholeBytes ?? 0);

/**
 * Enough of a key to tell it from others. `…` stands for what is left out.
 * @param {Api.Keyed} record
 */
export function gist({ key, key_encoding: encoding }) {
  if (key === null || key === "") return h("span.soft", key === null ? "(no key)" : "(empty)");
  const payload = encoding !== "base64" ? payloadOf(key) : undefined;
  const characters = [...(encoding === "base64" ? atob(key) : (payload ?? key))];
  const half = GIST_CHARACTERS / 2;
  const parts =
    characters.length > GIST_CHARACTERS ? [characters.slice(0, half), characters.slice(-half)] : [characters];
  const drawn = parts.map((part) => shown(encoding === "base64" ? btoa(part.join("")) : part.join(""), encoding));
  return h("span.key", payload !== undefined && "…", drawn[0], drawn[1] && ["…", drawn[1]]);
}

/** @param {Api.Headed} record */
export function headers({ headers: sent, headers_omitted: unsent = 0 }) {
  const listed = sent.slice(0, HEADERS_MAX);
  const omitted = unsent + sent.length - listed.length;
  if (listed.length + omitted === 0) return null;
  return [
    h(
      "dl.headers",
      { "aria-label": "Headers" },
      listed.map((header) =>
        h(
          "div",
          h("dt", shown(header.name, header.name_encoding)),
          h("dd", header.value === null ? h("span.soft", "(null)") : value(header)),
        ),
      ),
    ),
    omitted > 0 && h("small", `and ${count(omitted, "more header")}, not listed`),
  ];
}
