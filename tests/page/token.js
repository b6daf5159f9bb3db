// The page behind `http.token`, which the address carries as a password.
"use strict";

const { HOSTILE, broker, play } = require("./browser.js");

play({
  async the_log_is_drawn_and_hostile_names_stay_text({ open, sees, lists, explain, press }) {
    const [key, value] = ["<img src=x>", "<script>alert(1)</script>"];
    await broker.table("users");
    await broker.create("events");
    await broker.put("users", "ada", "London");
    await broker.put("users", "ada", "Turin");
    broker.cli("compact", "users");
    await broker.alter("users", { "internal.segment.bytes": "130" });
    await broker.write("users", [[key, value, [["<img>", "h"]]]]);
    await broker.put("users", key, null);
    await broker.commit(HOSTILE, "users", 2);

    await open();
    await lists("#topics b", ["events", "users"]);
    await lists(".segment .label", ["clean1", "dirty2", "active3† 1"]);
    await sees(".position", "<img src=x onerror=alert(1)>", "\\u{202e}", "at 2, 2 behind");
    await sees("#stages time", /^in (1 d|23 h 5)/);
    await sees(".record", value);
    await explain(key);
    await sees("#explanation tr", "offset 2", value, "<img>h");
    await press("Compact now");
    await lists(".record", ["0gone", "1adaTurin", "2gone", `3${key}† null`]);
  },
});
