// Consumer groups: their members, how far behind they are, and the deletes that they missed.

import { watch } from "./api.js";
import { h } from "./dom.js";
import { Limit, alert, figures, heading, input, isFilteredIn, loaded, table, topicLink } from "./parts.js";
import { sentence, shown } from "./text.js";
import { count, number } from "./words.js";

const PARTITIONS_NAMED = 4;
const NOT_ALLOWED = h("span.soft", { title: "This needs Describe on the group" }, "not allowed");

const state = {
  filter: "",
  groups: new Limit(100),
  positions: new Limit(100),
  members: new Limit(50),
  alerts: new Limit(5),
};

/** @param {string} group */
const groupLink = (group) =>
  h("a", { href: `#/groups/${new URLSearchParams({ "": group })}` }, group ? shown(group) : '""');

/**
 * One alert for each group, however many partitions it has missed deletes in.
 * @param {Api.Outline} outline
 */
export function missedDeletes({ misses, misses_omitted: omitted }) {
  const byGroup = [...Map.groupBy(misses, ({ group }) => group)];
  /** @param {Api.Miss} miss */
  const where = ({ topic, partitions }) =>
    `${topic}, ${
      partitions.length > PARTITIONS_NAMED
        ? count(partitions.length, "partition")
        : `partition ${partitions.join(" and ")}`
    }`;
  return [
    state.alerts.of(byGroup).map(([group, own]) =>
      h(
        "details.alert",
        { key: group },
        h("summary", h("b", "Group “", shown(group), "” missed a delete"), ` in ${own.map(where).join("; ")}.`),
        own.map(({ cure }) => h("p", sentence(cure))),
      ),
    ),
    state.alerts.rest(byGroup, "alert"),
    omitted > 0 &&
      alert(
        "More missed deletes.",
        `${count(omitted, "more partition")} of groups are not listed here. `,
        h("a", { href: "#/groups" }, "See the groups."),
      ),
  ];
}

/** @param {Api.Outline} outline @param {string} detail */
export function groupsView(outline, detail) {
  const group = new URLSearchParams(detail).get("");
  if (group !== null) {
    const back = h("a", { href: "#/groups" }, "All groups");
    return [heading(shown(group), back), loaded(watch("groups", { query: { group } }), oneGroup)];
  }
  return [
    heading("Groups", h("p.soft", "Lag counts offsets, so on a compacted topic fewer records may be left to read.")),
    loaded(watch("groups"), (list) => allGroups(outline, list)),
  ];
}

/** @param {Api.Outline} outline @param {Api.GroupList} list */
function allGroups({ is_limited: isLimited }, { groups, missed_deletes: missed, omitted }) {
  if (groups.length + omitted.groups === 0) {
    return h(
      "section.card",
      h("p", isLimited ? "There is no group that you may describe. ACLs may hide others." : "There are no groups."),
    );
  }
  const matches = groups.filter(({ group }) => isFilteredIn(group, state.filter));
  const haveMissed = new Set(missed.map(({ group }) => group));
  return h(
    "section.card.stack",
    { id: "groups" },
    input(state, "filter", { type: "search", placeholder: "Filter", "aria-label": "Filter groups" }),
    matches.length === 0
      ? h("p.soft", "No listed group's name has that.")
      : table(state.groups.of(matches), (it) => it.group, {
          Group: (it) => [
            groupLink(it.group),
            haveMissed.has(it.group) && [" ", h("span.pill.bad", "missed a delete")],
          ],
          State: (it) => it.state,
          Topics: (it) => [...new Set(it.positions.map(({ topic }) => topic))].join(", "),
          "#Members": (it) => it.member_count ?? NOT_ALLOWED,
          "#Lag": (it) => (it.lag === null ? NOT_ALLOWED : number(it.lag)),
        }),
    state.groups.rest(matches, "group"),
    omitted.groups + omitted.positions > 0 &&
      h(
        "p",
        h(
          "small",
          `Left out, for http.max.listed.offsets: ${count(omitted.groups, "group")}, `,
          `and ${count(omitted.positions, "offset")} of those above.`,
        ),
      ),
    isLimited && h("p", h("small", "Only the groups and topics that you may describe are counted.")),
  );
}

/** @param {Api.GroupList} list */
function oneGroup({ groups: [group], missed_deletes: missed }) {
  if (!group)
    return h("section.card", h("p", "Its offsets have expired. Only the record of its missed deletes is left."));
  const { positions, members } = group;
  const missedAt = new Set(missed.map(({ topic, partition }) => `${topic} ${partition}`));
  return [
    figures({ State: group.state, Protocol: group.kind, Members: group.member_count, Lag: number(group.lag ?? 0) }),
    h(
      "section.card",
      { id: "positions" },
      h("h3", "Offsets"),
      positions.length === 0
        ? h("p.soft", "It has none in a topic that you can see.")
        : table(state.positions.of(positions), (it) => `${it.topic} ${it.partition}`, {
            Topic: (it) => [
              topicLink(it.topic),
              missedAt.has(`${it.topic} ${it.partition}`) && [" ", h("span.pill.bad", "missed a delete")],
            ],
            "#Partition": (it) => it.partition,
            "#Committed": (it) => it.offset ?? "none",
            "#End": (it) => it.end_offset ?? "unknown",
            "#Lag": (it) => (it.lag === null ? "unknown" : number(it.lag)),
            "Read by": (it) => (it.member === null ? h("span.soft", "nobody") : shown(members[it.member].client_id)),
          }),
      state.positions.rest(positions, "partition"),
    ),
    members.length > 0 &&
      h(
        "section.card",
        { id: "members" },
        h("h3", "Members"),
        table(state.members.of(members), (it) => it.member_id, {
          Client: (it) => shown(it.client_id),
          Host: (it) => it.host,
          "Member id": (it) => [
            shown(it.member_id),
            it.instance_id !== null && h("small.below", "instance ", shown(it.instance_id)),
          ],
        }),
        state.members.rest(members, "member"),
      ),
  ];
}
