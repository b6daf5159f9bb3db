// A topic as a table: each live key with its whole value, a page at a time.

import { ask, watch } from "./api.js";
import { focus, h } from "./dom.js";
import { explainKey } from "./explain.js";
import { button, loaded, perTopic, refusal } from "./parts.js";
import { gist, headers, value } from "./value.js";
import { count, time } from "./words.js";

const PAGE_KEYS = 25;
const CHECK_MS = 2000;

/** The cursors that led to the page on show. */
const cursorsOf = perTopic(() => /** @type {string[]} */ ([]));

/** A page of the broker's can be empty and not the last. @type {typeof ask} */
async function firstWithKeys(route, question) {
  /** @type {Api.Keys} */
  let page = await ask(route, question);
  while (page.records.length === 0 && page.cursor !== null) {
    const { keyless, cursor } = page;
    page = await ask(route, { ...question, body: { ...question?.body, cursor } });
    page.keyless += keyless;
  }
  return page;
}

/** @param {Api.Topic} topic */
export function liveKeys(topic) {
  if (!topic.may_read) return refusal("Read on the topic");
  const cursors = cursorsOf(topic);
  const body = { topic: topic.topic, cursor: cursors.at(-1), limit: PAGE_KEYS };
  /** @type {Api.Answer<Api.Keys>} */
  const answer = watch("keys", { body, of: topic, everyMs: CHECK_MS, by: firstWithKeys });
  const next = answer.data?.cursor;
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
      h("h3", { id: "keys-title", tabindex: -1 }, `Live keys, page ${cursors.length + 1}`),
      h("small", "Each key's last committed value, by partition and offset."),
    ),
    loaded(answer, ({ records, keyless }) => [
      records.length === 0 && h("p", cursors.length > 0 ? "There are no more keys." : "No key has a value."),
      records.length > 0 &&
        h(
          "table.versions",
          h(
            "tbody",
            records.map((record) => row(topic, record)),
          ),
        ),
      keyless > 0 && h("p", h("small", `Passed over: ${count(keyless, "record")} without a key.`)),
    ]),
    (cursors.length > 0 || next) &&
      h(
        "p.more",
        button(
          "Previous",
          turn(() => cursors.pop()),
          { disabled: cursors.length === 0 },
        ),
        button(
          "Next",
          turn(() => next && cursors.push(next)),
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
