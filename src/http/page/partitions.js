// Each partition as a strip of segments, with the groups that read it and its last records.

import { ask, watch } from "./api.js";
import { h } from "./dom.js";
import { explainRecord, wholeRecord } from "./explain.js";
import { Limit, alert, button, loaded, perTopic } from "./parts.js";
import { sentence, shown } from "./text.js";
import { count, countdown, number, offsets, size, sum } from "./words.js";

const PARTITIONS_WITH_RECORDS = 6;
const STRIP_MAX = 200;
const TAIL_CHECK_MS = 30_000;

const stateOf = perTopic(() => ({
  partitions: new Limit(12),
  readers: new Limit(8),
  /** @type {Set<number>} */
  withRecords: new Set(),
  /**
   * It stays in its list while later writes push it out, unless it is erased.
   * @type {{partition: number, record: Api.TailRecord, layout?: string} | null}
   */
  focused: null,
}));

/** @param {Api.Topic} topic @param {Api.Status} status */
export function partitions(topic, { topics: [{ partitions: all = [] }], groups, omitted }) {
  const state = stateOf(topic);
  const listed = state.partitions.of(all);
  for (const { partition, size_bytes: bytes } of listed) {
    if (bytes > 0 && state.withRecords.size < PARTITIONS_WITH_RECORDS) state.withRecords.add(partition);
  }
  return [
    omitted.groups + omitted.positions > 0 &&
      alert(
        "Some groups are not drawn.",
        `There are too many to list: ${count(omitted.groups, "group")} `,
        `and ${count(omitted.positions, "more offset")} are left out.`,
      ),
    h(
      "div",
      { id: "partitions" },
      listed.map((partition) => card(topic, partition, groups)),
    ),
    state.partitions.rest(all, "partition", "more"),
  ];
}

/** @param {Api.Topic} topic @param {Api.Partition} partition @param {Api.GroupStatus[]} groups */
function card(topic, partition, groups) {
  const about = [
    size(partition.size_bytes),
    partition.live_keys !== null && `${count(partition.live_keys, "live key")} at the last pass`,
    partition.cleaning && "a pass is running",
  ];
  /** @param {string} what @param {Api.Int | null} atMs */
  const due = (what, atMs) => atMs !== null && h("small", { key: what }, what, countdown(atMs));
  return h(
    "section.card.partition",
    { key: partition.partition },
    h(
      "div.title",
      h("h3", `Partition ${partition.partition}`),
      h("small.about", about.filter(Boolean).join(" · ")),
      due("erase ", partition.erase_due_ms),
      due("purge ", partition.purge_due_ms),
    ),
    partition.failure && alert("It has failed:", sentence(partition.failure)),
    partition.segments.length > 0
      ? strip(topic, partition, groups)
      : !partition.failure && h("small", "Nothing is stored here."),
    partition.size_bytes > 0 && lastRecords(topic, partition),
    partition.waits_for.map((reason) => h("p.waits", "Waiting: ", sentence(reason), ".")),
  );
}

/**
 * A large table has thousands of segments, so neighbours in the same state are drawn as one.
 * @param {Api.Segment[]} segments
 */
function merged(segments) {
  const most = Math.ceil(segments.length / STRIP_MAX);
  /** @type {(Api.Segment & {members: number})[]} */
  const runs = [];
  for (const segment of segments) {
    const run = runs.at(-1);
    if (run?.state !== segment.state || run.members === most) {
      runs.push({ ...segment, members: 1 });
      continue;
    }
    run.members += 1;
    run.end_offset = segment.end_offset;
    run.size_bytes += segment.size_bytes;
    run.tombstones += segment.tombstones;
  }
  return runs;
}

/** @param {Api.Int} from @param {Api.Int} to */
const distance = (from, to) => Number(BigInt(to) - BigInt(from));

/** @param {Api.Topic} topic @param {Api.Partition} partition @param {Api.GroupStatus[]} groups */
function strip(topic, partition, groups) {
  const segments = merged(partition.segments);
  const lengths = segments.map((it) => Math.max(distance(it.base_offset, it.end_offset), 1));
  // Where there are few, even a short one has room for its label.
  const weights = lengths.map((length) => Math.max(length, segments.length <= 8 ? sum(lengths) / 7 : 0));
  const whole = sum(weights);
  /** @param {Api.Int} offset */
  const percentAt = (offset) =>
    (sum(
      segments.map(
        (it, index) => weights[index] * Math.min(1, Math.max(0, distance(it.base_offset, offset) / lengths[index])),
      ),
    ) *
      100) /
    whole;
  const readers = groups.flatMap(({ group, positions }) =>
    positions
      .filter((position) => position.partition === partition.partition)
      .map((position) => ({ ...position, group, isHolding: partition.held_for.includes(group) })),
  );
  readers.sort((a, b) => distance(b.offset, a.offset));
  const limit = stateOf(topic).readers;
  return [
    h(
      "div.strip",
      { class: segments.length > 40 && "many" },
      segments.map((it, index) => block(it, weights[index] / whole)),
    ),
    limit.of(readers).map((reader) => marker(reader, percentAt(reader.offset))),
    limit.rest(readers, "group"),
  ];
}

/** @param {Api.Segment} segment @param {number} share */
function block({ state, tombstones, base_offset: base, end_offset: end, size_bytes: bytes }, share) {
  const range = end > base ? offsets(base, end) : "empty";
  return h(
    "div.segment",
    {
      class: `${state}${tombstones > 0 ? " has-tombstones" : ""}`,
      style: `width: ${share * 100}%`,
      title: `${state}: offsets ${range}, ${size(bytes)}, ${count(tombstones, "tombstone")}`,
    },
    h("span.label", h("b", state), h("span", range), tombstones > 0 && h("span.stone", `† ${tombstones}`)),
  );
}

/** @param {Api.Position & {group: string, isHolding: boolean}} reader @param {number} percent */
function marker({ group, offset, lag, isHolding }, percent) {
  const label = h(
    "span",
    shown(group),
    ` at ${offset}`,
    lag > 0 && `, ${number(lag)} behind`,
    isHolding && ", holding tombstones",
  );
  const isFlipped = percent > 50;
  return h(
    "p.position",
    {
      key: group,
      class: `${isFlipped ? "flipped" : ""} ${isHolding ? "stone" : "reader"}`,
      style: isFlipped ? `margin-right: ${100 - percent}%` : `margin-left: ${percent}%`,
    },
    h("i", { "aria-hidden": "true" }, "▲"),
    label,
  );
}

/** @param {Api.Topic} topic @param {Api.Partition} partition */
function lastRecords(topic, { partition, end_offset: end }) {
  const state = stateOf(topic);
  if (!topic.may_read) return h("p", h("small", "Its records are not shown: that needs Read on the topic."));
  if (!state.withRecords.has(partition)) {
    return h(
      "p.more",
      button("Show its last records", () => state.withRecords.add(partition)),
    );
  }
  const query = { topic: topic.topic, partition };
  /** @type {Api.Answer<Api.Tail & {logEnd: Api.Int}>} */
  const answer = watch("tail", {
    query,
    of: topic,
    version: `${topic.compacted} ${end}`,
    everyMs: TAIL_CHECK_MS,
    // The end as of the question, since a later one may only be ahead of the answer.
    by: async (...question) => ({ ...(await ask(...question)), logEnd: end }),
  });
  /** @param {Api.TailRecord} record */
  const cell = (record) => {
    const { offset, key, value, role } = record;
    const content = [
      h("small", offset),
      h("b", h("bdi", key ?? (role === "marker" ? "marker" : "no key"))),
      h("span.value", h("bdi", value === null ? "† null" : value || '""')),
    ];
    if (role === "marker") return h("span.record.marker", { key: offset }, content);
    return h(
      "button.record",
      {
        key: offset,
        type: "button",
        class: role,
        title: role,
        onclick: () => explainRecord(topic, partition, offset),
        onfocus: () => (state.focused = { partition, record }),
        onblur: () => (state.focused = null),
      },
      content,
    );
  };
  return loaded(answer, (tail) => {
    const kept = state.focused;
    const cells = [];
    if (kept?.partition === partition && kept.record.offset < tail.first_offset) {
      const { data, error } = wholeRecord(topic, { partition, offset: kept.record.offset });
      // Until the broker answers, it is trusted only while nothing has left the topic since it was pushed out.
      kept.layout ??= topic.layout;
      if (data || (!error && kept.layout === topic.layout)) cells.push(cell(kept.record));
    } else if (kept?.partition === partition && !tail.records.some(({ offset }) => offset === kept.record.offset)) {
      state.focused = null;
    }
    let next = BigInt(tail.first_offset);
    /** @param {Api.Int} offset */
    const holeUpTo = (offset, why = "gone") => {
      if (offset <= next) return;
      cells.push(h("span.record.hole", { key: next }, h("small", offsets(next, offset)), h("span", why)));
      next = BigInt(offset);
    };
    for (const record of tail.records) {
      holeUpTo(record.offset);
      cells.push(cell(record));
      next = BigInt(record.offset) + 1n;
    }
    holeUpTo(tail.end_offset);
    holeUpTo(tail.logEnd, "wait for an open transaction");
    return h("div.records", { role: "group", "aria-label": `The last records of partition ${partition}` }, cells);
  });
}
