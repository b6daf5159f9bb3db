// Forgetting what a search found: a preview, a confirmation, and the receipt.
//
// The request is the search's own, never the form's. The search is run once more first, and if it finds
// anything else, nothing is removed.

import { Refusal, ask, asError, stringify } from "./api.js";
import { layouts, look } from "./broker.js";
import { focus, h } from "./dom.js";
import { alert, bullets, button, failure, input, refusal } from "./parts.js";
import { cancel, jobName, progress, receiptCard } from "./receipts.js";
import { count } from "./words.js";

const WORD = "forget";

const fresh = () => ({
  /** The result that is being confirmed. @type {Api.Found | null} */
  previewed: null,
  hasChanged: false,
  reason: "",
  word: "",
  /** @type {{job: string, doing: string, stop: () => unknown} | null} */
  running: null,
  /** @type {Child} */
  trouble: null,
  /** @type {Api.Receipt | null} */
  receipt: null,
});

let state = fresh();

export const resetForget = () => (state = fresh());
export const forgetting = () => state.running !== null;

/** All that decides what would go. @param {Api.Found} found */
const essence = (found) =>
  stringify([
    found.cluster_id,
    found.matching_offset_metadata,
    found.offset_metadata,
    found.matches,
    found.doubts,
    found.topics.filter((it) => it.matches > 0).map((it) => [it.topic, it.matches, it.keys_to_delete]),
  ]);

/**
 * @param {Api.Search} search
 * @param {Api.Found} previewed
 * @param {(isComplete: boolean) => void} done
 */
async function forget(search, previewed, done) {
  if (state.running || state.word.trim().toLowerCase() !== WORD) return;
  const [job, check] = [jobName(), new AbortController()];
  let isSent = false;
  Object.assign(state, {
    word: "",
    trouble: null,
    running: { job, doing: "Checking the preview", stop: () => check.abort() },
  });
  try {
    const before = await layouts();
    /** @type {Api.Found} */
    const found = await ask("find", { body: { ...search.request, job }, signal: check.signal });
    if (essence(found) !== essence(previewed)) {
      Object.assign(search, { answer: { data: found }, layouts: before });
      Object.assign(state, { previewed: found, hasChanged: true });
      return;
    }
    state.running = { job, doing: "Forgetting", stop: () => cancel(job) };
    isSent = true;
    /** @type {Api.Receipt} */
    const receipt = await ask("forget", { body: { ...search.request, job, reason: state.reason.trim() || null } });
    state = { ...fresh(), receipt };
    done(receipt.complete);
  } catch (error) {
    const mayHaveRun = isSent && !(error instanceof Refusal && error.status < 500);
    state.trouble = [
      !check.signal.aborted && failure(asError(error)),
      mayHaveRun
        ? alert("The job may have run, or may be running.", h("a", { href: "#/receipts" }, "Look for its receipt."))
        : h("p", "Nothing was removed."),
    ];
  } finally {
    state.running = null;
    focus("forget");
    look();
  }
}

/**
 * @param {Api.Outline} outline
 * @param {Api.Search | null} search
 * @param {(isComplete: boolean) => void} done
 */
export function forgetPanel(outline, search, done) {
  /** @param {...Child} content */
  const panel = (...content) => h("div", { id: "forget", tabindex: -1 }, content);
  const found = search?.answer.data;
  if (state.receipt) return panel(receiptCard(outline, state.receipt));
  if (state.running)
    return panel(h("section.card", progress(state.running.job, state.running.doing, state.running.stop)));
  if (!search || !found) return null;
  if (state.previewed === found)
    return panel(preview(outline, search.request, found, () => forget(search, found, done)));
  const open = () => {
    state = { ...fresh(), previewed: found };
    focus("forget");
  };
  return panel(button("Preview forget…", open, { class: "danger" }));
}

/**
 * @param {Api.Outline} outline
 * @param {Api.SearchRequest} request
 * @param {Api.Found} found
 * @param {() => unknown} confirm
 */
function preview({ topics }, request, found, confirm) {
  // `find` needs Read and `forget` needs Delete, so under ACLs they may not cover the same topics.
  const unseen = topics.filter(
    (it) => it.may_delete && found.doubts.some((doubt) => doubt.startsWith(`${it.topic} was not searched`)),
  );
  if (unseen.length > 0) {
    return alert(
      "Not allowed from here.",
      `You may delete from ${unseen.map((it) => it.topic).join(", ")} but not read it, ` +
        "so no preview can show what would go. Leave it out of the topics, or use the command lastword forget.",
    );
  }
  const deletable = new Set(topics.filter((it) => it.may_delete).map((it) => it.topic));
  const matching = found.topics.filter((it) => it.matches > 0);
  if (matching.length > 0 ? !matching.some((it) => deletable.has(it.topic)) : deletable.size === 0) {
    return refusal("Delete on a topic that matches");
  }
  /** @param {Api.Found["topics"][number]} it */
  const effect = ({ topic, matches, keys_to_delete: keys, bare_tombstones: bare }) => {
    if (!deletable.has(topic)) return `${count(matches, "match")} will stay, since you lack Delete on it.`;
    if (topic === "_schemas" && !request.topics?.includes(topic))
      return `${count(matches, "match")} will stay, unless you name this topic.`;
    const staying = topics.find((it) => it.topic === topic)?.compacted ? bare : 0;
    return [
      `${count(matches - staying, "matching record")} will go.`,
      keys > 0 && ` ${count(keys, "key")} will be deleted with a tombstone, and lose every value, matching or not.`,
      staying > 0 && ` ${count(staying, "tombstone")} will stay for delete.retention.ms.`,
    ];
  };
  const effects = matching.map((it) => [h("b", it.topic), ": ", effect(it)]);
  if (found.matching_offset_metadata > 0) {
    effects.push([`The metadata of ${count(found.matching_offset_metadata, "committed offset")} will be emptied.`]);
  }
  return h(
    "form.card.stack.grave",
    { id: "confirm", onsubmit: confirm },
    h("h3.verdict", "Forget this person, for good?"),
    state.hasChanged &&
      alert(
        "Nothing was removed.",
        "The matches changed after the preview. This is the new one: check it, and confirm again.",
      ),
    state.trouble,
    bullets(effects) || h("p", "Nothing matches, so this would only record a receipt."),
    found.matches.some(({ role }) => role === "uncommitted") &&
      h("p", "A match in an open transaction stays, unless that ends within seconds."),
    (found.doubts.length > 0 || found.unjudged_records > 0) &&
      h("p", "Not everything could be searched or judged, so the receipt may say that the job is not complete."),
    h(
      "p.soft",
      "A whole record goes, even if it is also about someone else. Backups and consumers' own copies are not reached.",
    ),
    h(
      "div.row",
      h("label", { for: "reason" }, "Reason, for the receipt"),
      input(state, "reason", { id: "reason", class: "wide", placeholder: "request 1234" }),
    ),
    h(
      "div.row",
      h("label", { for: "word" }, "Type ", h("b", WORD), " to confirm"),
      input(state, "word", { id: "word", class: "wide" }),
      h("button.danger.primary", { disabled: state.word.trim().toLowerCase() !== WORD }, "Forget"),
      button("Cancel", () => {
        resetForget();
        focus("forget");
      }),
    ),
  );
}
