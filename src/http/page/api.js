// Asking the broker. What a person typed goes in a request's body, and never in its address.

import { redraw } from "./dom.js";

/** A browser has six connections to a port. Slow reads must leave some for health and for buttons. */
const WATCHES_AT_ONCE = 3;
/** A question that has twice taken long is asked less often, by this factor. */
const REST = 10;
const RETRY_MS = 2000;
/** How long an answer that may hold erased values is shown while its successor is on its way. */
const OUTDATED_MS = 2000;

/** The broker answered, and said no. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} thrown */
export const asError = (thrown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));

/** An integer that a number would round becomes a bigint. @param {string} json */
const parse = (json) =>
  JSON.parse(json, (_name, value, /** @type {{source?: string}} */ { source = "" } = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );

/** The reverse of `parse`. @param {unknown} data */
export const stringify = (data) =>
  JSON.stringify(data, (_name, value) => (typeof value === "bigint" ? JSON.rawJSON(String(value)) : value));

/**
 * A request with a `body` is a POST. A file is sent as it is.
 * @param {string} route
 * @param {Api.Question & {signal?: AbortSignal}} [question]
 * @returns {Promise<any>}
 */
export async function ask(route, { query = {}, body, signal } = {}) {
  // Built from parts, since fetch refuses a base address that has a password in it.
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: body instanceof Blob ? body : stringify(body),
  };
  const response = await fetch(url, { ...post, signal });
  const isJson = response.headers.get("Content-Type")?.includes("json");
  if (!isJson) throw new Error(`something other than the broker answered, with status ${response.status}`);
  const answer = parse(await response.text());
  if (!response.ok) throw new Refusal(answer.error, response.status);
  return answer;
}

/**
 * @typedef {object} Watch
 * @property {Api.Answer<any>} answer
 * @property {string | undefined} layout Of the answer, as is `version`.
 * @property {string | undefined} version
 * @property {number} expiresMs
 * @property {number} dueMs
 * @property {number} tookMs
 * @property {AbortController | null} running
 * @property {boolean} isDrawn
 */

/** @type {Map<string, Watch>} */
const watches = new Map();

/**
 * The latest answer to a question, for a view that is being drawn. It is asked again each `everyMs`, and as soon
 * as `version` changes. An answer `of` another id is never given, and one of an older layout not for long.
 * @param {string} route
 * @param {Api.Question & {of?: {id: string, layout?: string}, version?: string, everyMs?: number, by?: typeof ask}} [options]
 * @returns {Api.Answer<any>}
 */
export function watch(route, { query, body, of, version, everyMs = 1000, by = ask } = {}) {
  const name = stringify([route, query, body, of?.id]);
  const layout = of?.layout;
  const it = watches.get(name) ?? {
    answer: {},
    layout,
    version,
    expiresMs: Infinity,
    dueMs: 0,
    tookMs: 0,
    running: null,
    isDrawn: true,
  };
  watches.set(name, it);
  it.isDrawn = true;
  const beganMs = performance.now();
  if (it.layout !== layout) it.expiresMs = Math.min(it.expiresMs, beganMs + OUTDATED_MS);
  if (beganMs > it.expiresMs) it.answer = {};
  const isDue = !it.running && (it.layout !== layout || it.version !== version || beganMs >= it.dueMs);
  if (isDue && [...watches.values()].filter(({ running }) => running).length < WATCHES_AT_ONCE) {
    it.running = new AbortController();
    /** @param {Api.Answer<any>} answer @param {number} pauseMs */
    const settle = (answer, pauseMs) => {
      const tookMs = performance.now() - beganMs;
      const dueMs = beganMs + Math.max(pauseMs, REST * Math.min(tookMs, it.tookMs));
      Object.assign(it, { answer, layout, version, expiresMs: Infinity, dueMs, tookMs, running: null });
      redraw();
    };
    by(route, { query, body, signal: it.running.signal }).then(
      (data) => settle({ data }, everyMs),
      (error) => settle({ error }, RETRY_MS),
    );
  }
  return it.answer;
}

/** Forgets the answers that the last drawing did not use, so that none comes back stale. */
export function dropUndrawn() {
  for (const [name, it] of watches) {
    if (!it.isDrawn) {
      it.running?.abort();
      watches.delete(name);
    }
    it.isDrawn = false;
  }
}
