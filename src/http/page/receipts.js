// The signed receipts of `forget` and `erase`, and the jobs that are running.

import { ask, asError, watch } from "./api.js";
import { h } from "./dom.js";
import { Limit, alert, bullets, button, facts, heading, loaded, table } from "./parts.js";
import { sentence, shown } from "./text.js";
import { count, number, size, sum, time } from "./words.js";

const LIST_CHECK_MS = 2000;

const limit = new Limit(50);
/**
 * The last check, and what it was of.
 * @type {{subject: string, answer: Api.Answer<Api.Verified>} | null}
 */
let checked = null;

export const jobName = () => `page-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/** If it has just ended, its receipt says so. @param {string} job */
export const cancel = (job) => ask("jobs/cancel", { body: { job } }).catch(() => null);

/** @param {Api.Job | undefined} job @param {string} doing @param {() => unknown} stop */
const bar = (job, doing, stop) =>
  h(
    "div.row",
    { key: job?.job ?? job?.id },
    h("span", { role: "status" }, `${doing}…`),
    h("progress.wide", { "aria-label": doing, value: job ? job.done_bytes / Math.max(job.total_bytes, 1) : 0 }),
    button("Cancel", stop),
  );

/** @param {string} name @param {string} doing @param {() => unknown} stop */
export function progress(name, doing, stop) {
  /** @type {Api.Answer<Api.Job[]>} */
  const { data } = watch("jobs");
  return bar(
    { id: name, job: name, command: "", done_bytes: 0, total_bytes: 0, ...data?.find(({ job }) => job === name) },
    doing,
    stop,
  );
}

/** @param {Api.Searched} searched */
export const searched = ({ records, files, partitions, bytes }) =>
  `${count(records, "record")} in ${count(files, "file")} of ${count(partitions, "partition")} (${size(bytes)})`;

/**
 * What a search found beside its matches.
 * @param {Api.Tally} tally
 * @returns {Child[]}
 */
export const searchNotes = (tally) =>
  [
    tally.matching_offset_metadata > 0 &&
      `${count(tally.matching_offset_metadata, "committed offset")} with metadata that matches`,
    tally.bytes_only_records > 0 &&
      `${count(tally.bytes_only_records, "record")} with a key, value or header that was searched as bytes only`,
    ...tally.fields_not_seen.map((path) => [
      "No record has a value at ",
      shown(path),
      ": check the path and its letter case",
    ]),
  ].filter(Boolean);

/** @type {typeof ask} */
async function everyPage(route, question) {
  /** @type {Api.ReceiptList} */
  let page = await ask(route, question);
  let { receipts } = page;
  while (page.next_after !== null) {
    page = await ask(route, { ...question, query: { after: page.next_after } });
    receipts = receipts.concat(page.receipts);
  }
  return { ...page, receipts };
}

/** @param {string} subject @param {object} body */
async function verify(subject, body) {
  const check = (checked = { subject, answer: {} });
  check.answer = await ask("receipts/verify", { body }).then(
    (data) => ({ data }),
    (error) => ({ error: asError(error) }),
  );
}

/** @param {string} subject @param {Child} what */
const verdict = (subject, what) =>
  h(
    "div.verified",
    { role: "status" },
    checked?.subject === subject &&
      loaded(checked.answer, (it) =>
        it.valid
          ? h(
              "p.notice",
              h("b", "Valid. "),
              what,
              `: ${count(it.receipts, "receipt")}, from number ${it.first_number}, signed with this broker's key.`,
              it.incomplete > 0 && ` ${count(it.incomplete, "receipt")} of a job that is NOT complete.`,
            )
          : alert("NOT valid.", what, ":", bullets(it.reasons.map(sentence))),
      ),
  );

/** @param {Api.Receipt} receipt */
const outcome = ({ complete, cancelled }) =>
  h(
    "span.pill",
    { class: complete ? "good" : "bad" },
    complete ? "complete" : cancelled ? "cancelled" : "NOT complete",
  );

/** @param {Api.Receipt} receipt */
const removed = ({ topics }) => sum(topics.map((topic) => topic.records_removed));

/** @param {Api.Receipt} receipt */
const asker = ({ requested_by: name, user, requested_from: address }) => [
  name && [shown(name), user ? " as " : " at "],
  user && ["user ", shown(user), " at "],
  address,
];

/** @param {Api.Outline} outline @param {string} id */
export function receiptsView(outline, id) {
  const back = h("a", { href: "#/receipts" }, "All receipts");
  if (id) {
    if (!/^[\da-f-]+$/i.test(id)) return [heading("Receipt", back), alert("That is not a receipt's id.")];
    const answer = watch(`receipts/${id}`, { of: { id: outline.status.cluster_id }, everyMs: Infinity });
    return [heading("Receipt", back), loaded(answer, (receipt) => receiptCard(outline, receipt))];
  }
  const about = outline.is_limited
    ? "Only your own are listed."
    : "Signed proof of each forget and erase. None names the person.";
  return [
    heading("Receipts", h("p.soft", about)),
    loaded(watch("receipts", { everyMs: LIST_CHECK_MS, by: everyPage }), (list) => listing(outline, list)),
  ];
}

/** @param {Api.Outline} outline @param {Api.ReceiptList} list */
function listing({ is_limited: isLimited }, { receipts, running, public_key: key }) {
  const newestFirst = receipts.toReversed();
  const chain = `chain of ${receipts.length}`;
  /** @param {{target: HTMLInputElement}} event */
  const verifyFile = async ({ target }) => {
    const [file] = target.files ?? [];
    if (file) await verify("file", file);
    // Or the same file, changed, could not be chosen again.
    target.value = "";
  };
  return [
    running.length > 0 &&
      h(
        "section.card.stack",
        running.map((job) => bar(job, `A ${job.command} is running`, () => cancel(job.id))),
      ),
    h(
      "section.card",
      { id: "receipts" },
      receipts.length === 0
        ? h("p", isLimited ? "You have no receipts." : "There are no receipts.")
        : table(limit.of(newestFirst), (it) => it.id, {
            Receipt: (it) => h("a", { href: `#/receipts/${it.id}` }, `No. ${it.number}`),
            Time: (it) => time(it.at_ms),
            Command: (it) => it.command,
            State: outcome,
            "#Removed": (it) => number(removed(it)),
            "Asked by": asker,
            Reason: (it) => it.reason && shown(it.reason),
          }),
      limit.rest(newestFirst, "receipt"),
    ),
    h(
      "section.card.stack",
      h("h3", "Check them"),
      facts({ "Public key": h("code", key) }),
      h(
        "div.row",
        !isLimited && receipts.length > 0 && button("Verify the whole chain", () => verify(chain, receipts)),
        h(
          "label.row",
          "Verify a file",
          h("input", { id: "file", type: "file", accept: ".json", onchange: verifyFile }),
        ),
      ),
      verdict(chain, "The chain"),
      verdict("file", "The file"),
    ),
  ];
}

/** @param {Api.Outline} outline @param {Api.Receipt} receipt */
export function receiptCard({ status }, receipt) {
  const { id } = receipt;
  const matching = receipt.topics.filter(({ matches }) => matches > 0);
  const unread = receipt.groups_yet_to_read.map(({ group, topic, partition, offset }) => [
    shown(group),
    `, at offset ${offset} of ${topic}, partition ${partition}`,
  ]);
  const subject = `${status.cluster_id} ${id}`;
  return h(
    "section.card.stack",
    { id: "receipt" },
    h(
      "div.row",
      h("h3.verdict", `${count(removed(receipt), "record")} removed`),
      outcome(receipt),
      h("span.wide"),
      button("Verify", () => verify(subject, receipt)),
      // The broker's own bytes, which the page has not touched.
      h("a.button", { href: `api/receipts/${id}`, download: `receipt-${id}.json` }, "Download"),
    ),
    verdict(subject, "This receipt"),
    !receipt.complete && alert("Matches may be left.", bullets(receipt.reasons.map(sentence))),
    matching.length > 0 &&
      table(matching, (it) => it.topic, {
        Topic: (it) => it.topic,
        "#Matches": (it) => number(it.matches),
        "#Removed": (it) => number(it.records_removed),
        "#Keys deleted": (it) => number(it.tombstones_written),
        "#Left": (it) => number(it.matches_left),
      }),
    facts({
      Receipt: [`No. ${receipt.number}, of ${receipt.command}, `, h("a", { href: `#/receipts/${id}` }, id)],
      Time: time(receipt.at_ms),
      "Asked by": asker(receipt),
      Reason: receipt.reason && shown(receipt.reason),
      Searched: searched(receipt.searched),
      "Not searched": receipt.topics_not_searched?.join(", "),
      "Left alone": receipt.near_records > 0 && count(receipt.near_records, "near match"),
      "Skipped rows": receipt.skipped_rows.join(", "),
      "Also found": bullets(searchNotes(receipt)),
      "Yet to read it": bullets(
        receipt.groups_omitted > 0 ? [...unread, count(receipt.groups_omitted, "more group")] : unread,
      ),
      "Keys left": receipt.key_fate && sentence(receipt.key_fate),
      "Cannot reach": bullets(receipt.cannot_reach),
      "For an auditor": h("code.command", `lastword receipts verify receipt-${id}.json --key ${receipt.public_key}`),
    }),
  );
}
