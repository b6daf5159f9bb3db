// The commands that the page offers, on a broker with HTTPS and ports of its own.
"use strict";

const assert = require("node:assert/strict");
const { HOSTILE, broker, play, shell } = require("./browser.js");

/** The words that a shell hands to a program in this command. */
const wordsOf = (program, command) => shell(`${program}() { printf '%s\\0' "$@"; }; ${command}`).split("\0");

play({
  async commands_lead_to_this_broker_and_survive_a_shell({ open, sees, lacks, text, explain }) {
    await open();
    await sees("#welcome", `--bootstrap-server ${broker.kafka} `, `-b ${broker.kafka} `);

    const group = `HOST:PORT  ${HOSTILE}`;
    await broker.table("brief", 1, { "delete.retention.ms": "1000" });
    await broker.commit(group, "brief", 1);
    await broker.write("brief", [["kept", "v"], ["k", null]]);
    await sees("#alerts", "missed a delete");
    assert.deepEqual(wordsOf("kafka-consumer-groups.sh", await text("#alerts .command")).slice(0, 6),
      ["--bootstrap-server", broker.kafka, "--group", group, "--topic", "brief"]);

    await broker.table("users", 2);
    await broker.write("users", [["KEY", "stranded"]], 0);
    await broker.write("users", [["KEY", null]], 1);
    await open("users");
    await explain("KEY");
    await sees("#topic", "1 stray tombstone", "stranded");
    await sees("#explanation code", `--http https://${broker.http}`);
    assert.match(shell(await text("#explanation code")), /Erased/);
    await lacks("#topic", "stray tombstone", "stranded");
  },
});
