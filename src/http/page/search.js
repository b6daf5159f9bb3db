// A search for a person in every topic. It changes nothing: `forget.js` does.

import { ask, asError, stringify } from "./api.js";
import { layouts } from "./broker.js";
import { focus, h } from "./dom.js";
import { forgetPanel, forgetting, resetForget } from "./forget.js";
import {
  Limit,
  alert,
  bullets,
  button,
  dropTopicStates,
  failure,
  heading,
  input,
  select,
  table,
  topicLink,
} from "./parts.js";
import { jobName, progress, searchNotes, searched } from "./receipts.js";
import { sentence, shown } from "./text.js";
import { gist } from "./value.js";
import { count, number } from "./words.js";

const KINDS = { text: "Text", field: "Field", key: "Key", hex: "Key in hex", base64: "Key in base64" };
/** @type {Record<string, string>} */
const EXAMPLES = {
  text: "ann@example.com",
  field: "value.customer.id=42",
  key: "user-42",
  hex: "002a",
  base64: "ACo=",
};

const blank = () => ({ selectors: [{ kind: "text", text: "" }], topics: "", partial: false });

let form = blank();
/** @type {Api.Search | null} */
let search = null;
let limit = new Limit(20);
/** What the form held when the search, or the receipt, below it came. */
let words = "";

/** @returns {Api.SearchRequest} */
const requestOfForm = () => ({
  selectors: form.selectors.map(({ kind, text }) => {
    if (kind === "text" || kind === "field") return { [kind]: text };
    return { key: text, key_encoding: kind === "key" ? "text" : kind };
  }),
  topics: form.topics.trim() || null,
  partial: form.partial,
});

function dropSearch() {
  search?.running?.abort();
  search = null;
}

async function find() {
  dropSearch();
  resetForget();
  limit = new Limit(20);
  const [request, job, running] = [requestOfForm(), jobName(), new AbortController()];
  words = stringify(request);
  /** @type {Api.Search} */
  const begun = (search = { request, job, running, answer: {}, layouts: new Map() });
  begun.layouts = await layouts();
  begun.answer = await ask("find", { body: { ...request, job }, signal: running.signal }).then(
    (data) => ({ data }),
    (error) => ({ error: asError(error) }),
  );
  begun.running = null;
}

/** After a complete job the page keeps nothing of the person. @param {boolean} isComplete */
function forgotten(isComplete) {
  dropSearch();
  dropTopicStates();
  if (isComplete) form = blank();
  words = stringify(requestOfForm());
}

/** @param {Api.Outline} outline */
export function searchView(outline) {
  // A result is only ever shown, and acted on, below the very words that found it.
  if (words !== stringify(requestOfForm())) {
    dropSearch();
    resetForget();
  }
  const { data, error } = search?.answer ?? {};
  return [
    heading(
      "Find a person",
      h("p.soft", "In every stored record, also those that no consumer sees. A search changes nothing."),
    ),
    searchForm(),
    search?.running && h("section.card", progress(search.job, "Searching", dropSearch)),
    error && failure(error),
    search && data && results(outline, search, data),
    forgetPanel(outline, search, forgotten),
  ];
}

function searchForm() {
  const { selectors } = form;
  const needsTopics = selectors.some(({ kind }) => kind !== "text");
  const add = () => focus(`selector-${selectors.push({ kind: "text", text: "" })}`);
  /** @param {number} index */
  const remove = (index) => {
    selectors.splice(index, 1);
    focus("selector-1");
  };
  return h(
    "form.card",
    { id: "find", onsubmit: find },
    h(
      "fieldset",
      { disabled: forgetting() },
      selectors.map((selector, index) =>
        h(
          "div.row",
          select(selector, "kind", KINDS, { "aria-label": `Kind of selector ${index + 1}` }),
          input(selector, "text", {
            id: `selector-${index + 1}`,
            class: "wide mono",
            required: true,
            placeholder: EXAMPLES[selector.kind],
            "aria-label": `Selector ${index + 1}`,
          }),
          selectors.length > 1 &&
            button("Remove", () => remove(index), { "aria-label": `Remove selector ${index + 1}` }),
          index === selectors.length - 1 && button("Add another", add),
        ),
      ),
      h(
        "div.row",
        h("label", { for: "pattern" }, "Topics"),
        input(form, "topics", {
          id: "pattern",
          class: "wide mono",
          required: needsTopics,
          placeholder: `${needsTopics ? "Needed for a field or a key" : "All, or a pattern"}: users|shop-.*`,
        }),
        h(
          "label",
          h("input", { type: "checkbox", checked: form.partial, oninput: () => (form.partial = !form.partial) }),
          " Near matches count too",
        ),
        h("button.primary", "Search"),
      ),
    ),
  );
}

/** @param {Api.Outline} outline @param {Api.Search} begun @param {Api.Found} found */
function results(outline, begun, found) {
  // A key is shown only while the files that it was found in are unchanged, or it might have been erased.
  const unchanged = new Set(
    outline.topics.filter((it) => begun.layouts.get(it.topic) === it.layout).map((it) => it.topic),
  );
  const changed = found.topics.map(({ topic }) => topic).filter((topic) => !unchanged.has(topic));
  /** @param {string} title @param {Api.Match[]} matches @param {number} omitted */
  const listing = (title, matches, omitted) =>
    matches.length + omitted > 0 &&
    h(
      "section",
      { key: title },
      h("h3", title),
      table(limit.of(matches), (it) => `${it.topic} ${it.partition} ${it.offset}`, {
        Topic: (it) => it.topic,
        "#Partition": (it) => it.partition,
        "#Offset": (it) => it.offset,
        What: (it) => (it.near === null ? what(it) : unchanged.has(it.topic) && h("bdi.key", it.near)),
        Key: (it) => (unchanged.has(it.topic) ? gist(it) : h("span.soft", "(hidden)")),
      }),
      limit.rest(matches, "record"),
      omitted > 0 && h("p", h("small", `${count(omitted, "more record")} not listed.`)),
    );
  const { matching_records: matching, doubts } = found;
  const none = doubts.length > 0 ? "No record matches in what could be searched" : "No record matches";
  return h(
    "section.card.stack",
    { id: "found" },
    h(
      "div",
      h(
        "h3.verdict",
        { role: "status" },
        matching ? `${count(matching, "record")} ${matching === 1 ? "matches" : "match"}` : none,
      ),
      h("small", `Searched ${searched(found.searched)}.`),
    ),
    doubts.length > 0 && alert("There may be more.", bullets(doubts.map(sentence))),
    changed.length > 0 &&
      alert(
        "This result is old.",
        `Records may have left ${changed.join(", ")} since the search, so their keys are hidden. `,
        !forgetting() && button("Search again", find, { class: "link" }),
      ),
    bullets(searchNotes(found)),
    found.topics.length > 0 &&
      table(found.topics, (it) => it.topic, {
        Topic: (it) => topicLink(it.topic),
        "#Matches": (it) => number(it.matches),
        "#Live keys": (it) => number(it.keys_to_delete),
        "#Tombstones": (it) => number(it.bare_tombstones),
        "#Near": (it) => number(it.near_matches),
      }),
    listing("Matches", found.matches, found.matches_omitted),
    listing("Near matches, which forget leaves alone", found.near_matches, found.near_matches_omitted),
    listing("Not judged, so forget would not be complete", found.unjudged, found.unjudged_omitted),
    bullets(
      found.offset_metadata.map(({ group, topic, partition }) => [
        "The metadata of group ",
        shown(group),
        `'s offset in ${topic ?? "a deleted topic"}, partition ${partition}`,
      ]),
    ),
  );
}

/** @param {Api.Match} match */
const what = ({ found_in: places, role }) =>
  places.length === 0 ? "not decoded" : `in ${places.join(" and ")}${role && role !== "live" ? `, ${role}` : ""}`;
