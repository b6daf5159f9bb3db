// Polls the broker and draws what it says. Names, keys and values reach the document only
// through `el`, as text nodes: nothing here parses markup.
"use strict";

const POLL_MS = 1000;
const STRAY_CHECK_MS = 10_000;
const TOPICS_LISTED = 200;
const PARTITIONS_STEP = 12;
const PARTITIONS_WITH_RECORDS = 6;
const MARKERS_MAX = 8;
const STRIP_MAX = 200;

const view = {
  skewMs: 0, // The broker's clock less ours.
  partitionsShown: PARTITIONS_STEP,
  question: null,
  drawn: new Map(),
  remembered: new Map(),
};

const byId = (id) => document.getElementById(id);

function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Redraws only on a change, so that selected text and focus survive polling. */
function draw(id, data, build) {
  const signature = JSON.stringify(data);
  if (view.drawn.get(id) === signature) return;
  view.drawn.set(id, signature);
  byId(id).replaceChildren(...build().flat().filter(Boolean));
}

async function ask(path, query, body) {
  // Built from parts, since fetch refuses a base address that has a password in it.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, body ? post : {});
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** For questions that make the broker read its disk: asks again only when `version` changes. */
async function remember(name, version, question, minAgeMs = 0) {
  const known = view.remembered.get(name);
  if (known && (known.version === version || Date.now() - known.at < minAgeMs)) return known.answer;
  const answer = await question().catch(() => null);
  view.remembered.set(name, { version, answer, at: Date.now() });
  return answer;
}

// Words and numbers

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const visible = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const offsets = (first, end) => (end - first === 1 ? `${first}` : `${first}–${end - 1}`);
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function span(ms) {
  const seconds = Math.ceil(ms / 1000);
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "min"], [seconds % 60, "s"]];
  const largest = parts.findIndex(([amount]) => amount >= 1);
  const shown = parts.slice(largest, largest + 2).filter(([amount]) => amount >= 1);
  return shown.map(([amount, unit]) => `${Math.floor(amount)} ${unit}`).join(" ") || "0 s";
}

function countdown(atMs) {
  const element = el("time");
  element.dataset.at = atMs;
  tick(element);
  return element;
}

function tick(element) {
  const leftMs = element.dataset.at - Date.now() - view.skewMs;
  element.textContent = leftMs > 0 ? `in ${span(leftMs)}` : leftMs > -2000 ? "now" : `${span(-leftMs)} late`;
}

function earliest(topic, field) {
  const times = topic.partitions.map((partition) => partition[field]).filter((at) => at !== null);
  return times.length ? times.reduce((a, b) => Math.min(a, b)) : null;
}

// Drawing

function drawHealth(state) {
  byId("health").textContent = state;
  byId("health").classList.toggle("ready", state === "ready");
}

function drawTopics(topics, chosen) {
  byId("filter").hidden = topics.length <= 10 && !byId("filter").value;
  const matches = topics.filter(({ topic }) => topic.includes(byId("filter").value));
  const rows = matches.slice(0, TOPICS_LISTED).map((t) => [t.topic, `${t.cleanup_policy} · ${size(t.size_bytes)}`]);
  draw("topics", [rows, matches.length, chosen], () => [
    rows.map(([name, facts]) => {
      const link = el("a", el("b", name), el("small", facts));
      link.href = `#${name}`;
      if (name === chosen) link.setAttribute("aria-current", "page");
      return link;
    }),
    matches.length > rows.length && el("small", `and ${matches.length - rows.length} more`),
  ]);
}

function drawAlerts(status, strays) {
  const alerts = status.health.reasons.map((reason) => ["Degraded.", reason]);
  alerts.push(...status.promises_off.map((promise) => ["A promise is off.", promise]));
  for (const { group, topic, partition, cure } of status.missed_deletes.slice(0, 5)) {
    alerts.push([`Group “${visible(group)}” missed a delete in ${topic}, partition ${partition}.`, cure]);
  }
  if (status.missed_deletes.length > 5) alerts.push(["More missed deletes.", "lastword status lists them all."]);
  if (strays?.stray_tombstones) alerts.push([`${count(strays.stray_tombstones, "stray tombstone")}.`, strays.stray_cure]);
  draw("alerts", alerts, () => alerts.map(([what, cure]) => el("p.alert", el("b", what), " ", cure)));
}

function stagesOf(topic) {
  if (!topic.compacted) {
    const lesson = "Every record stays until retention removes it, and a tombstone deletes nothing. " +
      "Changing it to cleanup.policy=compact destroys, for good, every key's history and every record without a key.";
    return [["This topic is not compacted", null, "", lesson]];
  }
  const lag = topic.max_compaction_lag_ms;
  const erasing = lag === null
    ? `At most ${span(topic.delete_retention_ms)} after a delete, a pass drops every value that has a later word.`
    : `At most ${span(lag)} after a write, a pass drops every value that has a later word.`;
  const hold = topic.tombstone_hold_max_ms ? `, and up to ${span(topic.tombstone_hold_max_ms)} more for slow groups` : "";
  return [
    ["1. A delete is a write", null, count(topic.tombstones, "tombstone"),
      "Nothing changes in place. A new value or a tombstone is added at the end of the log."],
    ["2. Old values are erased", earliest(topic, "erase_due_ms"), "nothing due", erasing],
    ["3. The tombstone is purged", earliest(topic, "purge_due_ms"), "nothing due",
      `It stays ${span(topic.delete_retention_ms)} after that pass${hold}, so readers learn of the delete. Then the key is gone.`],
  ];
}

function drawStages(topic) {
  const stages = stagesOf(topic);
  draw("stages", stages, () => stages.map(([title, dueMs, idle, lesson]) =>
    el(dueMs === null ? "li.card" : "li.card.now",
      el("h3", title), el("p.figure", dueMs === null ? idle : countdown(dueMs)), el("small", lesson))));
}

function segmentElement(segment) {
  const { state, tombstones, base_offset: base, end_offset: end } = segment;
  const range = end > base ? offsets(base, end) : "empty";
  const element = el(`div.segment.${state}`,
    el("span.label", el("b", state), el("span", range), tombstones > 0 && el("span.stone", `† ${tombstones}`)));
  element.classList.toggle("has-tombstones", tombstones > 0);
  element.style.flexGrow = Math.max(end - base, 1);
  element.title = `${state}: offsets ${range}, ${size(segment.size_bytes)}, ${count(tombstones, "tombstone")}`;
  return element;
}

// A large table has thousands of segments, so neighbours in the same state are drawn as one.
function merged(segments) {
  const most = Math.ceil(segments.length / STRIP_MAX);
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

function strip(partition, readers) {
  const { start_offset: start, end_offset: end } = partition;
  const segments = merged(partition.segments);
  const elements = segments.map(segmentElement);
  const shown = segments.length ? readers.slice(0, MARKERS_MAX) : [];
  shown.forEach(({ group, offset, lag, held }, row) => {
    const index = Math.max(0, segments.findLastIndex((segment) => segment.base_offset <= offset));
    const { base_offset: base, end_offset: next } = segments[index];
    const label = `${shorten(visible(group), 32)} at ${offset}${lag ? `, ${lag} behind` : ""}${held ? ", holding tombstones" : ""}`;
    const flipped = offset - start > (end - start) / 2;
    const marker = el("span.position", flipped ? `${label} ▲` : `▲ ${label}`);
    marker.classList.toggle("flipped", flipped);
    marker.classList.toggle("behind", held);
    marker.style.left = `${100 * Math.min(1, Math.max(0, (offset - base) / Math.max(next - base, 1)))}%`;
    marker.style.marginTop = `${row * 16}px`;
    elements[index].append(marker);
  });
  const element = el(`div.strip${segments.length <= 8 ? ".few" : segments.length > 40 ? ".many" : ""}`, elements);
  element.style.marginBottom = `${shown.length * 16}px`;
  return element;
}

function recordElement({ offset, key, value, role }) {
  const element = el(`button.record.${role}`,
    el("small", offset), el("b", key ?? (role === "marker" ? "marker" : "no key")), el("span.value", value === null ? "† null" : value || '""'));
  element.title = role;
  // A key that was escaped or cut short is not the key itself.
  if (key !== null && !/\\|…$/.test(key)) element.onclick = () => search(key, "text");
  return element;
}

function records(tail) {
  const cells = [];
  let next = tail.first_offset;
  const holeUpTo = (offset) => {
    if (offset > next) cells.push(el("span.record.hole", el("small", offsets(next, offset)), el("span", "gone")));
  };
  for (const record of tail.records) {
    holeUpTo(record.offset);
    cells.push(recordElement(record));
    next = record.offset + 1;
  }
  holeUpTo(tail.end_offset);
  return el("div.records", cells);
}

function partitionElement({ partition, readers, tail }) {
  const facts = [size(partition.size_bytes)];
  if (partition.live_keys !== null) facts.push(`${count(partition.live_keys, "live key")} at the last pass`);
  if (partition.cleaning) facts.push("a pass is running");
  const due = (what, atMs) => atMs !== null && el("small", what, countdown(atMs));
  return el("section.card.partition",
    el("div.title", el("h3", `Partition ${partition.partition}`), el("small", facts.join(" · ")),
      due("erase ", partition.erase_due_ms), due("purge ", partition.purge_due_ms)),
    partition.segments.length ? strip(partition, readers) : el("small", "Nothing is stored here."),
    tail && records(tail),
    partition.waits_for.map((reason) => el("p.waits", `Waiting: ${reason}.`)));
}

function readersOf(groups, partition) {
  const readers = groups.flatMap(({ group, positions }) => positions
    .filter((position) => position.partition === partition.partition)
    .map(({ offset, lag }) => ({ group, offset, lag, held: partition.held_for.includes(group) })));
  return readers.sort((a, b) => a.offset - b.offset);
}

const versionOf = (partition) => [partition.end_offset, partition.size_bytes, partition.last_pass_ms].join();

async function drawPartitions({ topic, partitions }, groups) {
  const shown = partitions.slice(0, view.partitionsShown);
  const withRecords = shown.filter((partition) => partition.size_bytes > 0).slice(0, PARTITIONS_WITH_RECORDS);
  const tailOf = (partition) => remember(`${topic} ${partition.partition}`, versionOf(partition),
    () => ask("api/tail", { topic, partition: partition.partition }));
  const rows = await Promise.all(shown.map(async (partition) => ({
    partition,
    readers: readersOf(groups, partition),
    tail: withRecords.includes(partition) && await tailOf(partition),
  })));
  draw("partitions", rows, () => rows.map(partitionElement));
  byId("more").hidden = shown.length === partitions.length;
}

function versionRow({ partition, offset, role, value, value_encoding: encoding, goes_at_ms: goesMs, fate }) {
  const shown = value === null ? "† null" : encoding === "text" ? `"${visible(value)}"` : `base64 ${value}`;
  return el(`tr.${role}`, el("td", `partition ${partition}, offset ${offset}`), el("td.value", shown),
    el("td", el("b", goesMs !== null && countdown(goesMs))), el("td", fate));
}

async function drawExplanation(topic, version) {
  const question = view.question && { topic, ...view.question };
  const answer = question && await remember("explain", JSON.stringify([question, version]),
    () => ask("api/explain", {}, question).catch((error) => ({ error: error.message })));
  draw("explanation", answer, () => {
    if (!answer) return [];
    if (answer.error) return [el("p.alert", answer.error)];
    return [
      el("p", answer.summary),
      answer.mistakes.map(({ message }) => el("p.alert", message)),
      el("table", answer.versions.map(versionRow)),
      answer.versions_omitted > 0 && el("small", `${count(answer.versions_omitted, "older version")} not listed`),
    ];
  });
}

// The loop

async function refresh() {
  const all = await ask("api/status", { limit: 6 });
  view.skewMs = all.now_ms - Date.now();
  drawHealth(all.health.state);
  draw("broker", [all.cluster_id, all.data_dir], () => [`cluster ${all.cluster_id} · ${all.data_dir}`]);
  const chosen = all.topics.find(({ topic }) => `#${topic}` === location.hash) ??
    all.topics.find(({ compacted }) => compacted) ?? all.topics[0];
  drawTopics(all.topics, chosen?.topic);
  byId("welcome").hidden = Boolean(chosen);
  byId("topic").hidden = !chosen;
  if (!chosen) return drawAlerts(all, null);

  const { topics: [topic], groups } = await ask("api/status", { topic: chosen.topic, strays: false, limit: 2000 });
  const version = JSON.stringify([topic.partitions.map(versionOf), topic.next_deadline?.kind, topic.compacted]);
  const facts = [topic.cleanup_policy, count(topic.partition_count, "partition"), size(topic.size_bytes)].join(" · ");
  draw("name", topic.topic, () => [topic.topic]);
  draw("facts", facts, () => [facts]);
  byId("compact").hidden = !topic.compacted;
  drawStages(topic);
  await drawPartitions(topic, groups);
  await drawExplanation(topic.topic, version);
  const findStrays = () => ask("api/status", { topic: topic.topic, limit: 0 });
  drawAlerts(all, await remember(`${topic.topic} strays`, version, findStrays, STRAY_CHECK_MS));
}

let refreshing = Promise.resolve();

/** Refreshes run one after another, so that an old answer never draws over a newer one. */
function update() {
  refreshing = refreshing.then(refresh).catch((error) => {
    drawHealth("no answer");
    draw("alerts", error.message, () => [el("p.alert", el("b", "The broker does not answer."), " ", error.message)]);
  });
  return refreshing;
}

async function poll() {
  if (!document.hidden) await update();
  setTimeout(poll, POLL_MS);
}

function search(key, encoding) {
  byId("key").value = key;
  byId("encoding").value = encoding;
  view.question = { key, key_encoding: encoding };
  view.remembered.delete("explain");
  update().then(() => byId("explanation").scrollIntoView({ block: "nearest" }));
}

async function compact() {
  byId("compact").disabled = true;
  byId("compacted").textContent = await ask("api/compact", {}, { topic: byId("name").textContent }).then(
    (pass) => (pass.done ? `Removed ${count(pass.records_removed, "record")}, freed ${size(pass.bytes_freed)}.` : pass.reasons[0]),
    (error) => error.message);
  byId("compact").disabled = false;
  update();
}

byId("search").onsubmit = (event) => {
  event.preventDefault();
  search(byId("key").value, byId("encoding").value);
};
byId("compact").onclick = compact;
byId("filter").oninput = update;
byId("more").onclick = () => {
  view.partitionsShown *= 2;
  update();
};
window.onhashchange = () => {
  Object.assign(view, { partitionsShown: PARTITIONS_STEP, question: null });
  view.remembered.clear();
  byId("compacted").textContent = "";
  update();
};
setInterval(() => document.querySelectorAll("time").forEach(tick), 250);
poll();
