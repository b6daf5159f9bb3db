// One key: each stored version of it, and when that goes.

import { ask, asError, watch } from "./api.js";
import { focus, h } from "./dom.js";
import { Limit, alert, button, failure, input, loaded, perTopic, refusal, select } from "./parts.js";
import { UNSAFE, sentence } from "./text.js";
import { headers, isCut, value } from "./value.js";
import { count, countdown, time } from "./words.js";

/** @typedef {{partition: number, offset: Api.Int}} Place */
/**
 * A key, a record that has none, or why a click found neither.
 * @typedef {Api.Keyed | Place | Error} Subject
 */

const VERSIONS_SHOWN = 5;
/** An older value that is larger is fetched only on request. */
const UNASKED_BYTES_MAX = 16 * 1024;

const stateOf = perTopic(() => ({
  key: "",
  encoding: "text",
  /** @type {Subject | null} */
  subject: null,
  versions: new Limit(VERSIONS_SHOWN),
  /** The versions that were asked for in full. @type {Set<string>} */
  whole: new Set(),
  clicks: 0,
}));

/** @param {Api.Topic} topic @param {Subject | null} subject */
function show(topic, subject) {
  const state = stateOf(topic);
  Object.assign(state, { subject, versions: new Limit(VERSIONS_SHOWN), whole: new Set(), clicks: state.clicks + 1 });
}

/** @param {Api.Topic} topic @param {Api.Keyed} keyed */
export function explainKey(topic, { key, key_encoding: encoding }) {
  const text = key ?? "";
  // A text box drops line breaks, and hides what is invisible.
  const isTypable = encoding !== "base64" && text.search(UNSAFE) < 0;
  const bytes =
    encoding !== "base64" ? new TextEncoder().encode(text) : Uint8Array.from(atob(text), (it) => it.charCodeAt(0));
  const typed = isTypable ? text : Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  Object.assign(stateOf(topic), { key: typed, encoding: isTypable ? "text" : "hex" });
  show(topic, { key, key_encoding: encoding });
  focus("explanation");
}

/**
 * A list has only the start of a key, so this asks for the record.
 * @param {Api.Topic} topic
 * @param {number} partition
 * @param {Api.Int} offset
 */
export async function explainRecord(topic, partition, offset) {
  const state = stateOf(topic);
  const click = ++state.clicks;
  /** @type {Api.WholeRecord | Error} */
  const record = await ask("record", { query: { topic: topic.topic, partition, offset } }).catch(asError);
  if (click !== state.clicks || !document.getElementById(topic.id)) return;
  if (!(record instanceof Error) && record.key !== null) return explainKey(topic, record);
  state.key = "";
  show(topic, record instanceof Error ? record : { partition, offset });
  focus("explanation");
}

/** @param {Api.Topic} topic */
export function explainBox(topic) {
  const state = stateOf(topic);
  const submit = () => show(topic, { key: state.key, key_encoding: /** @type {Api.Encoding} */ (state.encoding) });
  const close = () => {
    state.key = "";
    show(topic, null);
    focus("key");
  };
  return h(
    "section.card",
    { id: topic.id },
    h(
      "form.row",
      { id: "search", onsubmit: submit },
      h("label", { for: "key" }, h("b", "Why is this key here?")),
      input(state, "key", { id: "key", class: "wide mono", placeholder: "Type a key, or click a record" }),
      select(
        state,
        "encoding",
        { text: "text", hex: "hex", base64: "base64" },
        { id: "encoding", "aria-label": "The key's encoding" },
      ),
      h("button.primary", "Explain"),
      state.subject && button("Clear", close),
    ),
    h(
      "div",
      { id: "explanation", tabindex: -1, role: "region", "aria-label": "Explanation" },
      state.subject && answerFor(topic, state.subject),
    ),
  );
}

/** @param {Api.Topic} topic @param {Subject} subject */
function answerFor(topic, subject) {
  if (!topic.may_read) return refusal("Read on the topic");
  if (subject instanceof Error) return failure(subject);
  if ("key" in subject) {
    const answer = watch("explain", { body: { topic: topic.topic, ...subject }, of: topic });
    return loaded(answer, (data) => explanation(topic, data));
  }
  return loaded(wholeRecord(topic, subject), (record) => [
    h("p", `The record at offset ${subject.offset} of partition ${subject.partition} has no key.`),
    value(record),
    headers(record),
  ]);
}

/** @param {Api.Topic} topic @param {Place} place @returns {Api.Answer<Api.WholeRecord>} */
export const wholeRecord = (topic, { partition, offset }) =>
  watch("record", { query: { topic: topic.topic, partition, offset }, of: topic, everyMs: Infinity });

/** @param {Api.Topic} topic @param {Api.Explanation} answer */
function explanation(topic, { summary, mistakes, versions, versions_omitted: omitted }) {
  const limit = stateOf(topic).versions;
  // Each partition's last word is among those shown, however many versions another has.
  const isLastWord = (/** @type {Api.Version} */ { role }) => Number(role === "live" || role === "tombstone");
  const chosen = new Set(limit.of(versions.toReversed().sort((a, b) => isLastWord(b) - isLastWord(a))));
  return [
    h("p", { role: "status" }, sentence(summary)),
    mistakes.map(({ message }) => alert(null, sentence(message))),
    chosen.size > 0 &&
      h(
        "table.versions",
        h(
          "tbody",
          versions.filter((it) => chosen.has(it)).map((it) => versionRow(topic, it)),
        ),
      ),
    limit.rest(versions, "version"),
    omitted > 0 && h("p", h("small", `${count(omitted, "older version")} not listed.`)),
  ];
}

/** @param {Api.Topic} topic @param {Api.Version} version */
function versionRow(topic, version) {
  const { partition, offset, role, goes_at_ms: goesMs } = version;
  const [name, { whole }] = [`${partition} ${offset}`, stateOf(topic)];
  const isPartial = [version, ...version.headers].some(isCut) || version.headers_omitted > 0;
  const isSmall = role === "superseded" && (version.value_bytes ?? 0) <= UNASKED_BYTES_MAX;
  const { data, error } =
    isPartial && (role === "live" || isSmall || whole.has(name)) ? wholeRecord(topic, version) : {};
  return h(
    "tr",
    { key: name, class: role },
    h(
      "td.place",
      h("b", role),
      h("div", `partition ${partition}, offset ${offset}`),
      h("small", time(version.timestamp_ms)),
    ),
    h(
      "td.content",
      value(data ?? version),
      headers(data ?? version),
      error && failure(error),
      isPartial && !data && !error && button("Show all of it", () => whole.add(name), { class: "link" }),
    ),
    h("td.fate", goesMs !== null && h("b", countdown(goesMs)), h("div", sentence(version.fate))),
  );
}
