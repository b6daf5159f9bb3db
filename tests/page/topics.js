// A topic's view, while the broker changes under it.
"use strict";

const assert = require("node:assert/strict");
const { broker, play, range, until } = require("./browser.js");

const NEVER = "9223372036854775807";

play({
  async a_topic_that_is_gone_is_never_replaced_in_silence({ page, open, sees, lacks, explain }) {
    for (const topic of ["first", "second"]) {
      await broker.table(topic);
      await broker.put(topic, "k", `old-${topic}`);
    }
    await open();
    await explain("k");
    await sees("#explanation", "old-first");
    await broker.remove("first");
    await sees("#missing", "first", "was deleted");
    assert.equal(await page.locator("#compact").count(), 0);

    await open("secnod");
    await sees("#missing", "secnod", "no topic");
    assert.equal(await page.locator("#compact").count(), 0);

    await open("second");
    await explain("k");
    await sees("#explanation", "old-second");
    await sees(".record", "old-second");
    // The page must not see the gap, and the new topic has the old one's offsets and size.
    let release;
    const held = new Promise((resolve) => (release = resolve));
    await page.route(/api\//, (route) => held.then(() => route.continue()));
    await broker.remove("second");
    await broker.table("second");
    await broker.put("second", "k", "new-second");
    release();
    await sees("#topic", "made again", "new-second");
    await lacks("body", "old-second");
  },

  async focus_and_clicks_survive_writes({ page, open, sees, lists, polled }) {
    await broker.table("busy");
    await broker.table("other");
    let written = 0;
    const write = async (count) => {
      await broker.write(
        "busy",
        range(count).map(() => [`key${written++}`, "v".repeat(1 + (written % 9))]),
      );
      await sees(".record b", `key${written - 1}`);
    };
    await open("busy");
    await write(20);
    await polled();
    // The record is pushed out of the last few, and stays for as long as it has the focus.
    for (const selector of [".record:has-text('key3')", "#topics a[aria-current]", "#compact", "#key"]) {
      const element = await page.locator(selector).first().elementHandle();
      await element.focus();
      await write(30);
      assert.ok(await element.evaluate((it) => it === document.activeElement), selector);
    }
    await page.keyboard.type("key0");
    await write(1);
    await page.keyboard.press("Enter");
    await lists("#explanation .place div", ["partition 0, offset 0"]);

    // A whole new set of records arrives between the press and the release. The page's clock stops at the
    // press, or on a slow machine it would give up waiting for the release.
    await page.evaluate(() => {
      const stop = ({ timeStamp }) => (performance.now = () => timeStamp);
      addEventListener("pointerdown", stop, { capture: true });
    });
    const pressed = page.locator(".record", { hasText: `key${written - 1}` });
    await pressed.hover();
    await page.route(
      /api\/tail/,
      async (route) => {
        await pressed.hover();
        await page.mouse.down();
        await route.continue();
      },
      { times: 1 },
    );
    const arrived = page.waitForResponse(/api\/tail/);
    await broker.write(
      "busy",
      range(30).map((index) => [`later${index}`, "v"]),
    );
    await (await arrived).finished();
    await page.waitForResponse(/api\/outline/);
    await page.mouse.up();
    await until(async () => assert.equal(await page.inputValue("#key"), `key${written - 1}`));
  },

  async an_open_explanation_follows_the_broker({ page, open, sees, lacks, lists, explain }) {
    await broker.table("t", 1, { "delete.retention.ms": "3600000" });
    await broker.write("t", [
      ["k", "secret"],
      ["k", null],
    ]);
    await broker.commit("slow", "t", 1);
    await open("t");
    await explain("k");
    await sees("#explanation", "stays 1 h", 'not reached group "slow"');

    await broker.commit("slow", "t", 2);
    await lacks("#explanation", "slow");
    await broker.alter("t", { "delete.retention.ms": "18000000" });
    await sees("#explanation", "stays 5 h");
    await sees("#explanation .fate time", /in (9 h 5|10 h)/);

    await sees("#stages", "At most 5 h after a delete");
    await broker.alter("t", { "max.compaction.lag.ms": "25200000" });
    await sees("#stages", "At most 7 h after a write", /in (6 h 5|7 h)/);

    await broker.signal("STOP");
    await lists("#health", ["no answer"]);
    await lacks("body", "secret", "stays 5 h");
    await broker.signal("CONT");
    await lists("#health", ["ready"]);
    await sees("#explanation", "secret");
    await lacks("body", "does not answer");

    await broker.restart({ "log.cleaner.enable": "false" });
    await sees("#explanation", "the cleaner is off");
    assert.equal(await page.inputValue("#key"), "k");

    await page.route(/api\/explain/, (route) => route.abort());
    await sees("#explanation", "No answer");
    await page.unroute(/api\/explain/);
    await sees("#explanation", "secret");
  },

  async a_pass_is_run_once_and_reported_beside_its_own_topic({ page, requests, open, sees, lists, text, polled }) {
    for (const topic of ["a", "b"]) await broker.table(topic);
    await broker.write(
      "a",
      range(3).map((index) => ["k", `${index}`]),
    );
    await open("a");
    await page.locator("#compact").hover();
    await page.mouse.down({ clickCount: 1 });
    await page.mouse.up({ clickCount: 1 });
    await sees("#compacted", "Removed 2 records");
    await page.locator("#compact").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await broker.write(
      "a",
      range(5).map((index) => ["k", `${index}`]),
    );
    let release;
    const held = new Promise((resolve) => (release = resolve));
    await page.route(/api\/compact/, (route) => held.then(() => route.continue()));
    await page.press("#compact", "Enter");
    await page.press("#compact", "Enter");
    await page.click("#topics a[href='#b']");
    await lists("#name", ["b"]);
    await lists("#compact", ["Compact now"]);
    const answered = page.waitForResponse(/api\/compact/);
    release();
    await answered;
    await polled();
    assert.equal(await text("#compacted"), "");
    await open("a");
    await sees("#compacted", "Removed 5 records");
    const passes = requests.filter((request) => request.url().endsWith("api/compact"));
    assert.deepEqual(
      passes.map((request) => request.postDataJSON().topic),
      ["a", "a"],
    );
  },

  async what_is_left_out_of_a_long_list_is_announced({ page, open, sees, lists, texts, press }) {
    await broker.table("Orders", 64, { "delete.retention.ms": "1000" });
    const others = range(10).map((index) => `other-${index}`);
    for (const group of others) await broker.commit(group, "Orders", 1, 11);
    await broker.commit("all-over", "Orders", 1, 11);
    for (const partition of range(12)) {
      await broker.commit("all-over", "Orders", 1, partition);
      await broker.write(
        "Orders",
        [
          ["kept", "v"],
          ["k", null],
        ],
        partition,
      );
    }
    for (const index of range(205)) await broker.create(`t${index}`);
    await open("Orders");

    await sees("nav", "Showing 200 of 206 topics");
    await page.fill("#filter", "oRD");
    await lists("#topics b", ["Orders"]);

    await sees("#topic", "Showing 12 of 64 partitions", "Showing 8 of 11 groups");
    await press("Show more groups");
    await until(async () => assert.equal((await texts(".partition:has-text('Partition 11') .position")).length, 11));
    await page.locator(".partition:has-text('Partition 11')").getByText("Show its last records").click();
    await sees(".partition:has-text('Partition 11') .record", "kept");
    for (const shown of [24, 48]) {
      await press("Show more partitions");
      await sees("#topic", `Showing ${shown} of 64 partitions`);
    }

    await sees(
      "#alerts",
      "“all-over” missed a delete in Orders, 12 partitions",
      "“other-0” missed a delete in Orders, partition 11",
      "5 of 11 alerts",
    );
    await page.evaluate(() => scrollTo(0, 0));
    const box = await page.locator("#key").boundingBox();
    assert.ok(box.y + box.height < 800, `the key box is ${box.y} px down`);
    await press("Show more alerts");
    await press("Show more alerts");
    await sees("#alerts", ...others);
  },

  async records_behind_an_open_transaction_are_announced({ page, open, sees, lacks, lists, press }) {
    await broker.table("t");
    await broker.put("t", "k", "old");
    const transaction = await broker.begin("t", "j", "pending");
    await broker.put("t", "k", "new");
    await open("/search");
    await page.fill("#selector-1", "pending");
    await page.keyboard.press("Enter");
    await press("Preview forget…");
    await sees("#confirm", "open transaction");

    await open("t");
    await lists(".record", ["0kold", "1–2wait for an open transaction"]);
    await transaction.commit();
    await sees(".record", "pending", "new");
    await lacks(".record", "open transaction");
  },

  async large_offsets_and_settings_that_mean_never_are_shown_truly({ open, sees, lacks, explain }) {
    await broker.table("t", 1, { "delete.retention.ms": NEVER, "max.compaction.lag.ms": NEVER });
    await broker.write("t", [
      ["k", "v"],
      ["k", null],
    ]);
    await broker.commit("far", "t", "9007199254740993");
    await open("t");
    await sees(".position", "far at 9007199254740993");
    await sees("#stages", "stays for ever", "no deadline");
    await explain("k");
    await sees("#explanation", "offset 1");
    await lacks("#topic", /\d{5} d\b/, "NaN", "late ", "Invalid", "9223372036854776000");
    await open("/groups/=far");
    await sees("#positions", "9007199254740993");
  },
});
