// The commands that the page offers, on a broker with HTTPS and ports of its own.
"use strict";

const assert = require("node:assert/strict");
const { HOSTILE, broker, play, range, shell } = require("./browser.js");

play({
  async commands_lead_to_this_broker_and_survive_a_shell({ page, open, sees, lacks, text, texts, explain }) {
    await open();
    await sees("#welcome", `--bootstrap-server ${broker.kafka} `, `-b ${broker.kafka} `);
    shell(`set -e; ${(await texts("#welcome .command"))[0]}`);
    await sees(".record", "Turin");

    const group = `-x HOST:PORT  ${HOSTILE}`;
    await broker.table("brief", 1, { "delete.retention.ms": "1000" });
    await broker.commit(group, "brief", 1);
    await broker.write("brief", [
      ["kept", "v"],
      ["k", null],
    ]);
    await sees("#alerts", "missed a delete");
    shell(await text("#alerts .command"));
    await lacks("#alerts", "missed a delete");

    await broker.table("split", 2);
    await broker.write("split", [["KEY", "stranded"]], 0);
    await broker.write("split", [["KEY", null]], 1);
    await open("split");
    await explain("KEY");
    await sees("#topic", "1 stray tombstone", "stranded");
    await sees("#explanation code", `--http https://${broker.http}`);
    assert.match(shell(await text("#explanation code")), /Erased/);
    await lacks("#topic", "stray tombstone", "stranded");
    // The broker looks at a sample, whose count is not the topic's.
    for (const [partition, value] of ["v", null].entries()) {
      await broker.write(
        "split",
        range(300).map((index) => [`key${index}`, value]),
        partition,
      );
    }
    await sees("#topic", /stray tombstones in a sample of 25\d\./);

    // These two faults take a damaged directory, so their sentences are put into the broker's answer.
    const outline = await (await page.waitForResponse(/api\/outline/)).json();
    outline.status.health.reasons = [
      "To end it: kafka-transactions.sh --bootstrap-server HOST:PORT abort",
      "run `lastword verify --repair`",
    ];
    await page.route(/api\/outline/, (route) => route.fulfill({ json: outline }));
    await sees("#alerts", `--bootstrap-server ${broker.kafka} abort`, /run lastword verify --repair$/);
  },
});
