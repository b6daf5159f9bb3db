// The page for the user `ann`, who is given one right after another.
"use strict";

const assert = require("node:assert/strict");
const { broker, play } = require("./browser.js");

play({
  async a_missing_right_is_named_and_never_shown_as_nothing({ page, open, sees, lacks, lists, explain, press }) {
    for (const topic of ["mine", "payroll", "blind"]) {
      await broker.table(topic);
      await broker.put(topic, "k", "a-secret");
    }
    await broker.commit("theirs", "mine", 1);
    broker.cli("forget", "--text", "nobody", "--yes");
    await open();
    await sees("main", "No topics that you may see", "Describe on a topic");
    await sees("footer", "logged in as ann");
    await open("payroll");
    await sees("#missing", "or you may not describe it");

    await broker.allow("ann", "Describe Topic mine");
    await open("mine");
    await lists("#topics b", ["mine"]);
    await sees("#partitions", "needs Read on the topic");
    await explain("k");
    await sees("#explanation", "Not allowed", "Read on the topic");
    await press("Compact now");
    await sees("#compacted", "Not allowed", "Delete on the topic");
    for (const [view, ...phrases] of [
      ["mine/keys", "Not allowed"],
      ["/groups", "no group that you may describe"],
      ["/groups/=theirs", "Not allowed", "Describe on the group"],
      ["/traffic", "Describe on the cluster"],
      ["/receipts", "Only your own", "You have no receipts"],
    ]) {
      await open(view);
      await sees("main", ...phrases);
      await lacks("main", "a-secret", "payroll");
    }
    await broker.allow("ann", "Describe Cluster");
    await open("/groups");
    await lists("#groups td.number", ["not allowed", "not allowed"]);

    const search = async (text) => {
      await page.fill("#selector-1", text);
      await page.keyboard.press("Enter");
    };
    await open("/search");
    await search("a-secret");
    await sees("[role=alert]", "Not allowed", "Read on a topic");
    await broker.allow("ann", "Read Topic mine");
    await search("nobody");
    await sees("#found", "No record matches in what could be searched", "may not describe");
    await search("a-secret");
    await sees("#found", "1 record matches");
    await press("Preview forget…");
    await sees("#forget", "Not allowed", "Delete on a topic");

    await broker.allow("ann", "Delete Topic mine");
    await broker.allow("ann", "Delete Topic blind");
    await page.fill("#word", "forget");
    await press("Forget");
    await sees("#forget", "You may delete from blind but not read it");
    await page.fill("#pattern", "mine");
    await page.keyboard.press("Enter");
    await press("Preview forget…");
    await page.fill("#word", "forget");
    await press("Forget");
    await sees("#receipt", "1 record removed", "user ann");
    assert.match(broker.cli("get", "blind", "k"), /a-secret/);
  },
});
