// The frame: the broker's health, its alerts, and the view that the address names.

import { Refusal, dropUndrawn } from "./api.js";
import { broker, look, poll } from "./broker.js";
import { bucketView } from "./bucket.js";
import { focus, h, mount, redraw } from "./dom.js";
import { groupsView, missedDeletes } from "./groups.js";
import { alert, button, failure, heading } from "./parts.js";
import { receiptsView } from "./receipts.js";
import { searchView } from "./search.js";
import { sentence, shown } from "./text.js";
import { topicView } from "./topic.js";
import { sampleTraffic, trafficView } from "./traffic.js";

const TICK_MS = 250;

/** `#/NAME` is one of these. Any other address is a topic's, whose name cannot hold a slash. */
const VIEWS = new Map([
  ["search", searchView],
  ["receipts", receiptsView],
  ["groups", groupsView],
  ["traffic", trafficView],
  ["bucket", bucketView],
]);

let lastTopic = "";

/** @param {string} name */
const capital = (name) => name[0].toUpperCase() + name.slice(1);

/** @param {string | null} view */
function header(view) {
  const { data, error } = broker;
  const health = data?.status.health.state ?? (error instanceof Refusal ? "refused" : error ? "no answer" : "asking");
  /** @param {string} label @param {string} href @param {boolean} isCurrent */
  const tab = (label, href, isCurrent) => h("a", { href, "aria-current": isCurrent && "page" }, label);
  return h(
    "header",
    button("Skip to the content", () => focus("name"), { class: "skip" }),
    h("h1", "lastword", h("span.stone", ".")),
    h(
      "nav.tabs",
      { "aria-label": "Views" },
      tab("Topics", `#${lastTopic}`, view === null),
      [...VIEWS.keys()].map((name) => tab(capital(name), `#/${name}`, name === view)),
    ),
    h(
      "p.pill",
      { id: "health", role: "status", class: health === "ready" ? "good" : health !== "asking" && "bad" },
      health,
    ),
  );
}

/** @param {Api.Outline} outline */
const alerts = (outline) =>
  h(
    "div",
    { id: "alerts" },
    outline.status.health.reasons.map((reason) => alert("Degraded.", sentence(reason))),
    outline.status.promises_off.map((promise) => alert("A promise is off.", sentence(promise))),
    missedDeletes(outline),
  );

/** @param {Api.Outline} outline */
const footer = ({ status, user }) =>
  h(
    "footer",
    { id: "broker" },
    `lastword ${status.version} · cluster ${status.cluster_id} · `,
    shown(status.data_dir),
    user && [" · logged in as ", shown(user)],
  );

/**
 * What the broker last said may have been erased since, so none of it is drawn.
 * @param {Error} error
 */
const silence = (error) =>
  h(
    "main",
    h(
      "div",
      { id: "alerts" },
      error instanceof Refusal
        ? failure(error)
        : alert(
            "The broker does not answer.",
            "It may be stopped, or out of reach. This page keeps asking, and shows nothing old meanwhile.",
          ),
    ),
  );

function page() {
  const { data: outline, error } = broker;
  // The choice goes into the address, so that no other topic can take this one's place.
  const first = outline?.topics.find(({ compacted }) => compacted) ?? outline?.topics[0];
  if (/^[#/]*$/.test(location.hash) && first) history.replaceState(null, "", `#${first.topic}`);
  const [topic, part = "", detail = ""] = location.hash.slice(1).split("/");
  const view = !topic && part ? part : null;
  if (view === null) lastTopic = topic;
  const title = [view === null ? topic : capital(view), "lastword"].filter(Boolean).join(" · ");
  if (document.title !== title) document.title = title;
  if (!outline) return [header(view), error && silence(error)];
  sampleTraffic(outline);
  const content = view === null ? topicView(outline, topic, part) : VIEWS.get(view)?.(outline, detail);
  return [
    header(view),
    h("main", { key: view }, alerts(outline), content ?? heading("There is no such view")),
    footer(outline),
  ];
}

mount(() => {
  try {
    return page();
  } catch (error) {
    // Or the last drawing would stay, and look current.
    reportError(error);
    return [header(null), h("main", alert("This view could not be drawn.", String(error)))];
  } finally {
    dropUndrawn();
  }
});
addEventListener("hashchange", () => {
  // A link outside the menus goes with its view, and would take the focus with it.
  if (!document.activeElement?.closest("nav")) focus("name");
  redraw();
});
document.addEventListener("visibilitychange", () => document.hidden || look());
setInterval(() => document.hidden || redraw(), TICK_MS);
poll();
