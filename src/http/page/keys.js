// A topic as a table: each live key with its whole value, a page at a time.

import { ask, watch } from "./api.js";
import { focus, h } from "./dom.js";
import { explainKey } from "./explain.js";
import { button, loaded, perTopic, refusal } from "./parts.js";
import { gist, headers, value } from "./value.js";
import { count, time } from "./words.js";

const PAGE_KEYS = 25;
const CHECK_MS = 2000;

/** For each page that was turned, how many keys came before the next. */
const turnsOf = perTopic(() => /** @type {number[]} */ ([]));

/**
 * The keys after the first `skip`. A cursor hides what was written since it was made, so none is kept.
 * @param {number} skip
 * @returns {typeof ask}
 */
const keysAfter = (skip) => async (route, question) => {
  let [seen, keyless] = [0, 0];
  /** @type {Api.Keys | undefined} */
  let page;
  do {
    const body = { ...question?.body, cursor: page?.cursor, limit: skip + PAGE_KEYS - seen };
    page = /** @type {Api.Keys} */ (await ask(route, { ...question, body }));
    seen += page.records.length;
    keyless += page.keyless;
  } while (seen <= skip && page.cursor !== null);
  return { ...page, records: seen > skip ? page.records.slice(skip - seen) : [], keyless };
};

/** @param {Api.Topic} topic */
export function liveKeys(topic) {
  if (!topic.may_read) return refusal("Read on the topic");
  const turns = turnsOf(topic);
  const skip = turns.at(-1) ?? 0;
  const of = { id: `${topic.id} ${skip}`, layout: topic.layout };
  /** @type {Api.Answer<Api.Keys>} */
  const answer = watch("keys", { body: { topic: topic.topic }, of, everyMs: CHECK_MS, by: keysAfter(skip) });
  const next = answer.data?.cursor && skip + answer.data.records.length;
  /** @param {() => unknown} change */
  const turn = (change) => () => {
    change();
    focus("keys-title");
  };
  return h(
    "section.card",
    { id: "keys" },
    h(
      "div.title",
      h("h3", { id: "keys-title", tabindex: -1 }, `Live keys, page ${turns.length + 1}`),
      h("small", "Each key's last committed value, by partition and offset."),
    ),
    loaded(answer, ({ records, keyless }) => [
      records.length === 0 && h("p", turns.length > 0 ? "There are no more keys." : "No key has a value."),
      records.length > 0 &&
        h(
          "table.versions",
          h(
            "tbody",
            records.map((record) => row(topic, record)),
          ),
        ),
      keyless > 0 && h("p", h("small", `Passed over so far: ${count(keyless, "record")} without a key.`)),
    ]),
    (turns.length > 0 || next) &&
      h(
        "p.more",
        button(
          "Previous",
          turn(() => turns.pop()),
          { disabled: turns.length === 0 },
        ),
        button(
          "Next",
          turn(() => next && turns.push(next)),
          { disabled: !next },
        ),
      ),
  );
}

/** @param {Api.Topic} topic @param {Api.WholeRecord} record */
const row = (topic, record) =>
  h(
    "tr",
    { key: `${record.partition} ${record.key_encoding} ${record.key}` },
    h(
      "td.place",
      button(gist(record), () => explainKey(topic, record), { class: "link", title: "Explain this key" }),
      h("div", `partition ${record.partition}, offset ${record.offset}`),
      h("small", time(record.timestamp_ms)),
    ),
    h("td.content", value(record), headers(record)),
  );
