// The list of topics, and one topic: the life of its deletes, and the button that compacts it.

import { ask, asError, watch } from "./api.js";
import { look, now } from "./broker.js";
import { h } from "./dom.js";
import { explainBox } from "./explain.js";
import { liveKeys } from "./keys.js";
import { partitions } from "./partitions.js";
import { Limit, alert, button, heading, input, isFilteredIn, loaded, refusal } from "./parts.js";
import { bootstrap, httpOptions, sentence, shown } from "./text.js";
import { count, countdown, isForEver, size, span, time } from "./words.js";

const STRAY_CHECK_MS = 10_000;
const FILTER_FROM = 10;

const list = { filter: "", limit: new Limit(200) };
/** The id that the topic on show had at first. */
let opened = { name: "", id: "" };
/** By topic id: what "Compact now" last did, or null while it runs. @type {Map<string, Child>} */
const passes = new Map();

/** @param {Api.Outline} outline @param {string} name @param {string} tab */
export function topicView(outline, name, tab) {
  const topic = outline.topics.find((it) => it.topic === name);
  if (opened.name !== name || !opened.id) opened = { name, id: topic?.id ?? "" };
  const content = topic ? oneTopic(topic, tab) : name ? missing(outline, name) : welcome(outline);
  return h("div.split", outline.topics.length > 0 && topicList(outline, name, tab), content);
}

/** @param {Api.Outline} outline @param {string} chosen @param {string} tab */
function topicList({ topics, is_limited: isLimited }, chosen, tab) {
  const matches = topics.filter(({ topic }) => isFilteredIn(topic, list.filter));
  return h(
    "nav",
    { "aria-label": "Topics" },
    h("h2.label", "Topics"),
    (topics.length > FILTER_FROM || list.filter) &&
      input(list, "filter", { id: "filter", type: "search", placeholder: "Filter", "aria-label": "Filter topics" }),
    h(
      "div",
      { id: "topics" },
      list.limit
        .of(matches)
        .map((it) =>
          h(
            "a",
            { key: it.topic, href: `#${it.topic}${tab && `/${tab}`}`, "aria-current": it.topic === chosen && "page" },
            h("b", it.topic),
            h("small", `${it.cleanup_policy} · ${size(it.size_bytes)}`),
          ),
        ),
    ),
    matches.length === 0 && h("p.soft", "No topic's name has that."),
    list.limit.rest(matches, "topic"),
    isLimited && h("p", h("small", "Only the topics that you may describe are listed.")),
    tab !== "keys" && legend,
  );
}

const legend = h(
  "div.legend",
  h("h2.label", "How to read it"),
  h(
    "dl",
    [
      ["clean", "", "Clean", "A pass has been here: one record for each key."],
      ["dirty", "", "Dirty", "Closed, and waiting for a pass."],
      ["active", "", "Active", "Takes new writes. Closed when a deadline falls due."],
      ["stone", "†", "Tombstone", "A null value: this key is deleted."],
      ["reader", "▲", "Group", "How far a consumer group has read."],
    ].map(([kind, sign, name, meaning]) => [
      h("dt", h(`i.swatch.${kind}`, { "aria-hidden": "true" }, sign), name),
      h("dd", meaning),
    ]),
  ),
);

/** @param {Api.Outline} outline */
function welcome({ is_limited: isLimited }) {
  if (isLimited) return h("section", heading("No topics that you may see"), refusal("Describe on a topic"));
  const own = [
    "topics create users --compact --config delete.retention.ms=15000",
    "put users ada London",
    "put users bob Paris",
    "put users ada Turin",
    "delete users bob",
  ].map((command) => `lastword ${command} ${httpOptions()}`);
  const stock = [
    `kafka-topics.sh --bootstrap-server ${bootstrap()} --create --topic users \\`,
    "  --config cleanup.policy=compact --config delete.retention.ms=15000",
    `printf 'ada:London\\nbob:Paris\\nada:Turin\\nbob:\\n' | kcat -P -b ${bootstrap()} -t users -K: -Z`,
  ];
  return h(
    "section.card.stack",
    { id: "welcome" },
    heading("No topics yet"),
    h("p", "Make a compacted one with a short memory, write a few keys, delete one, and watch this page."),
    h("pre.command", own.join("\n")),
    h("p", "Or with Kafka's tools and kcat:"),
    h("pre.command", stock.join("\n")),
  );
}

/** @param {Api.Outline} outline @param {string} name */
function missing({ is_limited: isLimited }, name) {
  const why = opened.id ? "This topic was deleted" : "There is no topic of this name";
  return h(
    "section",
    { id: "missing" },
    heading(shown(name)),
    alert(`${why}${isLimited ? ", or you may not describe it" : ""}.`),
  );
}

/** @param {Api.Topic} topic @param {string} tab */
function oneTopic(topic, tab) {
  const remote = topic.remote_bytes > 0 && `${size(topic.remote_bytes)} only in the bucket`;
  const about = [topic.cleanup_policy, count(topic.partition_count, "partition"), size(topic.size_bytes), remote];
  /** @param {string} label @param {boolean} isKeys */
  const link = (label, isKeys) =>
    h(
      "a",
      { href: `#${topic.topic}${isKeys ? "/keys" : ""}`, "aria-current": isKeys === (tab === "keys") && "page" },
      label,
    );
  return h(
    "div",
    { id: "topic", key: topic.id },
    heading(
      topic.topic,
      h("p.soft", { id: "facts" }, about.filter(Boolean).join(" · ")),
      h("nav.switch", { "aria-label": "Views of this topic" }, link("Log", false), link("Live keys", true)),
      topic.compacted &&
        button(passes.get(topic.id) === null ? "Compacting…" : "Compact now", (click) => compact(topic, click), {
          id: "compact",
          "aria-disabled": String(passes.get(topic.id) === null),
        }),
    ),
    h("div", { id: "compacted", role: "status" }, passes.get(topic.id)),
    topic.id !== opened.id && alert("This topic was deleted and made again.", "All that you see is of the new one."),
    tab === "keys" ? [explainBox(topic), liveKeys(topic)] : log(topic),
  );
}

/** @param {Api.Topic} topic */
function log(topic) {
  const query = { topic: topic.topic, strays: false, limit: 2000 };
  /** @type {Api.Answer<Api.Status>} */
  const status = watch("status", { query, of: { id: topic.id }, version: topic.layout });
  return [
    strays(topic),
    stages(topic, status.data?.topics[0].partitions),
    explainBox(topic),
    loaded(status, (data) => partitions(topic, data)),
  ];
}

/** @param {Api.Topic} topic */
function strays({ topic, id, layout, tombstones, partition_count: partitionCount }) {
  if (tombstones === 0 || partitionCount === 1) return null;
  /** @type {Api.Answer<Api.Status>} */
  const { data } = watch("status", { query: { topic, limit: 0 }, of: { id, layout }, everyMs: STRAY_CHECK_MS });
  if (!data?.stray_cure) return null;
  const found = `${count(data.stray_tombstones ?? 0, "stray tombstone")} in a sample of ${data.sampled_tombstones}.`;
  return alert(found, sentence(data.stray_cure));
}

/** @param {Api.Topic} topic @param {Api.Partition[] | undefined} all */
function stages(topic, all) {
  /** @param {string} title @param {Child} figure @param {string} lesson @param {boolean} [isDue] */
  const stage = (title, figure, lesson, isDue) =>
    h("li.card", { class: isDue && "now" }, h("h3", title), h("p.figure", figure), h("small", lesson));
  /** @param {string} title @param {"erase_due_ms" | "purge_due_ms"} field @param {string} lesson */
  const timed = (title, field, lesson) => {
    const [dueMs] = (all ?? []).flatMap((partition) => partition[field] ?? []).sort((a, b) => (a < b ? -1 : 1));
    if (dueMs === undefined) return stage(title, all ? "nothing due" : "…", lesson);
    return stage(title, countdown(dueMs), lesson, !isForEver(Number(dueMs) - now()));
  };
  const { delete_retention_ms: retention, max_compaction_lag_ms: lag, tombstone_hold_max_ms: hold } = topic;
  const [limit, cause] = lag === null ? [retention, "delete"] : [lag, "write"];
  const erasing = isForEver(limit)
    ? "A pass drops every value that has a later word. This topic's settings give it no deadline."
    : `At most ${span(limit)} after a ${cause}, a pass drops every value that has a later word.`;
  const holding = !hold
    ? ""
    : `, and ${isForEver(hold) ? "as long as it takes" : `up to ${span(hold)} more`} for slow groups`;
  const purging = isForEver(retention)
    ? "With this delete.retention.ms it stays for ever, and so does its key."
    : `It stays ${span(retention)} after that pass${holding}, so readers learn of the delete. Then the key is gone.`;
  return h(
    "ol",
    { id: "stages", "aria-label": "The life of a delete" },
    topic.compacted
      ? [
          stage(
            "1. A delete is a write",
            count(topic.tombstones, "tombstone"),
            "Nothing changes in place. A new value or a tombstone is added at the end of the log.",
          ),
          timed("2. Old values are erased", "erase_due_ms", erasing),
          timed("3. The tombstone is purged", "purge_due_ms", purging),
        ]
      : stage(
          "This topic is not compacted",
          null,
          "Every record stays until retention removes it, and a tombstone deletes nothing. Changing it to " +
            "cleanup.policy=compact destroys, for good, every key's history and every record without a key.",
        ),
  );
}

/** @param {Api.Topic} topic @param {MouseEvent} click */
async function compact({ topic, id, may_delete: mayDelete }, click) {
  // A quick pass is over before the second click of a double one.
  if (passes.get(id) === null || click.detail > 1) return;
  if (!mayDelete) return void passes.set(id, refusal("Delete on the topic"));
  passes.set(id, null);
  try {
    /** @type {Api.Compaction} */
    const pass = await ask("compact", { body: { topic } });
    const removed =
      pass.records_removed === 0
        ? "There was nothing to remove."
        : `Removed ${count(pass.records_removed, "record")}, freed ${size(pass.bytes_freed)}.`;
    const reasons = pass.reasons.map((reason) => [sentence(reason), ". "]);
    passes.set(
      id,
      pass.done
        ? h("p.notice", "Compacted at ", time(now()), `. ${removed}`)
        : alert(["Not fully compacted at ", time(now()), "."], reasons, pass.records_removed > 0 && removed),
    );
  } catch (error) {
    passes.set(id, alert("The last “Compact now” failed:", sentence(asError(error).message)));
  }
  await look();
}
