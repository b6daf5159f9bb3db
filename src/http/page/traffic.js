// What is written and read, by topic and by client. Rates are worked out here, from the broker's counters.

import { watch } from "./api.js";
import { h } from "./dom.js";
import { Limit, figures, heading, loaded, refusal, table, topicLink } from "./parts.js";
import { shown } from "./text.js";
import { count, number, size, sum } from "./words.js";

const RATE_SAMPLES = 5;
const CHART_SAMPLES = 90;
/** After a longer silence, a rate would be an average over the gap. */
const GAP_MS = 10_000;

/** @typedef {"produced_bytes" | "produced_records" | "fetched_bytes"} Counter */
/** @typedef {{atMs: number, outline: Api.Outline, topics: Map<string, Api.Topic>}} Sample */

const limit = new Limit(20);
/** The latest ones, oldest first. @type {Sample[]} */
let samples = [];
/** @type {Record<Counter, number>[]} */
let chart = [];

/**
 * For each second.
 * @param {Api.Topic} topic
 * @param {Counter} counter
 * @param {Sample} from
 */
function rate(topic, counter, from) {
  const seconds = (samples[samples.length - 1].atMs - from.atMs) / 1000;
  // Counters begin again when the broker does.
  return seconds && Math.max(0, topic[counter] - (from.topics.get(topic.id)?.[counter] ?? 0)) / seconds;
}

/**
 * Called for every view, so that this one has a past when it is opened.
 * @param {Api.Outline} outline
 */
export function sampleTraffic(outline) {
  const [last, atMs] = [samples.at(-1), performance.now()];
  if (last && (last.outline === outline || atMs - last.atMs < 500)) return;
  if (last && atMs - last.atMs > GAP_MS) [samples, chart] = [[], []];
  samples = [
    ...samples.slice(-RATE_SAMPLES),
    { atMs, outline, topics: new Map(outline.topics.map((it) => [it.id, it])) },
  ];
  if (!last || samples.length === 1) return;
  const total = (/** @type {Counter} */ counter) => sum(outline.topics.map((topic) => rate(topic, counter, last)));
  const point = {
    produced_bytes: total("produced_bytes"),
    produced_records: total("produced_records"),
    fetched_bytes: total("fetched_bytes"),
  };
  chart = [...chart.slice(1 - CHART_SAMPLES), point];
}

/** @param {Api.Outline} outline */
export function trafficView({ is_limited: isLimited, may_list_clients: mayListClients }) {
  /** @param {Api.Topic} topic @param {Counter} counter */
  const recent = (topic, counter) => rate(topic, counter, samples[0]);
  const { topics } = samples[samples.length - 1].outline;
  const load = (/** @type {Api.Topic} */ topic) => recent(topic, "produced_bytes") + recent(topic, "fetched_bytes");
  const used = topics.filter((it) => it.produced_bytes + it.fetched_bytes > 0).sort((a, b) => load(b) - load(a));
  /** @param {number} amount @param {(amount: number) => string} spell */
  const perSecond = (amount, spell) => (samples.length > 1 ? `${spell(amount)}/s` : "…");
  /** @param {Counter} counter @param {(amount: number) => string} spell */
  const figure = (counter, spell) => {
    const most = Math.max(...chart.map((point) => point[counter]), 1);
    return [
      perSecond(sum(topics.map((topic) => recent(topic, counter))), spell),
      h(
        "div.chart",
        { "aria-hidden": "true" },
        chart.map((point) =>
          h("i", { style: `height: ${(100 * point[counter]) / most}%; width: ${100 / CHART_SAMPLES}%` }),
        ),
      ),
    ];
  };
  return [
    heading(
      "Traffic",
      h("p.soft", `Over the last few seconds${isLimited ? ", in the topics that you may describe" : ""}.`),
    ),
    figures({
      Written: figure("produced_bytes", size),
      "Records written": figure("produced_records", number),
      Read: figure("fetched_bytes", size),
    }),
    h(
      "section.card",
      { id: "busy-topics" },
      h("h3", "Topics, busiest first"),
      used.length === 0
        ? h("p.soft", "None has been written or read since the broker started.")
        : table(limit.of(used), (it) => it.id, {
            Topic: (it) => topicLink(it.topic),
            "#Written": (it) => perSecond(recent(it, "produced_bytes"), size),
            "#Records": (it) => perSecond(recent(it, "produced_records"), number),
            "#Read": (it) => perSecond(recent(it, "fetched_bytes"), size),
            "#Records since the start": (it) => number(it.produced_records),
            "#Read since the start": (it) => size(it.fetched_bytes),
          }),
      limit.rest(used, "topic"),
    ),
    h(
      "section.card",
      { id: "clients" },
      h("h3", "Clients, busiest first"),
      mayListClients ? loaded(watch("clients"), clients) : refusal("Describe on the cluster"),
    ),
  ];
}

/** @param {Api.Clients} answer */
const clients = ({ clients: listed, omitted }) =>
  listed.length === 0
    ? h("p.soft", "No client is connected.")
    : [
        table(listed, (it) => it.address, {
          Client: (it) => [
            shown(it.client_id ?? "(no id)"),
            h("small.below", shown(`${it.software_name ?? ""} ${it.software_version ?? ""}`.trim())),
          ],
          From: (it) => [it.address, it.user && h("small.below", "user ", shown(it.user))],
          "#Connections": (it) => it.connections,
          "#Requests": (it) => `${number(it.per_second.requests)}/s`,
          "#Errors": (it) => `${number(it.per_second.errors)}/s`,
          "#Sends": (it) => `${size(it.per_second.received_bytes)}/s`,
          "#Gets": (it) => `${size(it.per_second.sent_bytes)}/s`,
          "#Throttled": (it) => `${number(it.per_second.throttled_ms)} ms/s`,
          "Last request": (it) => it.last_api,
        }),
        omitted > 0 && h("p", h("small", `${count(omitted, "less busy client")} not listed.`)),
      ];
