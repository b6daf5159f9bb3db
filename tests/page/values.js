// Keys, values and headers, as clients wrote them.
"use strict";

const assert = require("node:assert/strict");
const { broker, play, range, until } = require("./browser.js");

/** As Debezium writes it. */
function envelope(payload) {
  const fields = range(30).map((index) => ({ type: "string", optional: true, field: `column${index}` }));
  return JSON.stringify({ schema: { type: "struct", fields }, payload });
}

play({
  async a_value_is_whole_or_says_that_it_is_cut({ page, open, sees, lacks, lists, text, press }) {
    const [old, live] = [envelope({ notes: "x".repeat(20_000), city: "London" }), envelope({ city: "Turin" })];
    const long = `${"x".repeat(300)}the-end`;
    const headers = [
      ["hop", "a"],
      ["hop", null],
      ["id", [0xff, 0]],
      ["long", long],
    ];
    await broker.table("t");
    const [one, two] = [envelope({ id: 1 }), envelope({ id: 2 })];
    await broker.write("t", [
      [one, old],
      [one, envelope({ city: "Oslo" })],
      [one, live, headers],
      [two, "v"],
    ]);
    await open("t");
    await lists(".record b", ['…{"id":1}', '…{"id":1}', '…{"id":1}', '…{"id":2}']);
    await page.locator(".record").first().click();

    await sees("tr.superseded", "cut: the first 200 B of 21.2 KiB", '"city": "Oslo"');
    await until(async () => assert.match(await page.innerText("tr.live .content > pre"), /"city": "Turin"/));
    assert.equal((await text("tr.live .content > pre")).replace(/\s/g, ""), live);
    await lists("tr.live dt", ["hop", "hop", "id", "long"]);
    await lists("tr.live dd pre, tr.live dd > span", ["a", "(null)", "\\xff\\x00", long]);
    await press("Show all of it");
    await sees("tr.superseded", '"city": "London"');
    await lacks("#explanation", "cut:");
  },

  async words_keep_their_joiners_and_their_order({ page, open, sees, lists, explain }) {
    const [persian, emoji] = ["می\u200cخواهم", "👩\u200d💻"];
    await broker.table("t");
    await broker.write("t", [
      [persian, `${persian} ${emoji}`],
      ["json", `{"نام":"${persian}"}`],
      ["sly", "a\u202eb\u200dc\u0007"],
      [persian, null],
    ]);
    for (const group of ["الف", "باء"]) await broker.commit(group, "t", 1);
    await open("t");
    /** Whether these stand from left to right in the element's text. */
    const inOrder = (selector, ...words) =>
      page
        .locator(selector)
        .last()
        .evaluate((element, wanted) => {
          const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
          const places = [];
          while (walker.nextNode()) {
            for (
              let at;
              (at = walker.currentNode.data.indexOf(wanted[places.length])) >= 0 && places.length < wanted.length;
            ) {
              const letter = new Range();
              letter.setStart(walker.currentNode, at);
              letter.setEnd(walker.currentNode, at + 1);
              places.push(letter.getBoundingClientRect());
            }
          }
          const follows = (place, before) => place.left > before.left || place.top > before.bottom - 2;
          return (
            places.length === wanted.length &&
            places.every((place, index) => index === 0 || follows(place, places[index - 1]))
          );
        }, words);

    await explain(persian);
    await lists("tr.superseded pre", [`${persian} ${emoji}`]);
    await sees(".record", persian, emoji);
    assert.ok(await inOrder("tr.tombstone .fate", "الف", "باء"));
    assert.ok(await inOrder(".position", "باء", "at 1"));
    await explain("json");
    await sees("#explanation", "نام");
    assert.ok(await inOrder("#explanation pre", "نام", persian));
    await explain("sly");
    await lists("#explanation pre", ["a\\u{202e}b\\u{200d}c\\x07"]);
  },

  async any_record_can_be_clicked({ page, open, sees }) {
    const keys = [
      "k".repeat(5000),
      Buffer.from([0, 0xff, 1]),
      "C:\\users\\ann",
      "two\nlines",
      "so on…",
      " padded ",
      "",
    ];
    await broker.create("t");
    await broker.write(
      "t",
      [...keys, null].map((key, index) => [key, `value-${index}`]),
    );
    await open("t");
    for (const index of keys.keys()) {
      await page.locator(".record").nth(index).click();
      await sees("#explanation", `live, as of offset ${index} `, `value-${index}`);
      // What the box now holds is the key too.
      const typed = await page.inputValue("#key");
      const encoding = await page.inputValue("#encoding");
      assert.deepEqual(Buffer.from(typed, encoding === "text" ? "utf8" : encoding), Buffer.from(keys[index]));
    }
    await page.locator(".record").last().press("Enter");
    await sees("#explanation", "has no key", `value-${keys.length}`);
  },

  async live_keys_are_paged_with_their_json_as_it_was_written({ page, open, sees, lists, press }) {
    const json = '{"b":12345678901234567890,"2":1.10,"1":1e400,"b":[{},[ ],null],"s":"\\u00e9\\", \u202e{"}';
    await broker.table("t", 2);
    await broker.write("t", [
      ["json", "old"],
      ["gone", "v"],
      ["json", json],
      ["gone", null],
      ["broken", '{"a":'],
      ["deep", "[".repeat(20_000) + "]".repeat(20_000)],
    ]);
    await broker.write(
      "t",
      range(30).map((index) => [`key${index}`, "v"]),
      1,
    );
    await open("t");
    await page.getByRole("link", { name: "Live keys" }).click();

    const firstPage = ["json", "broken", "deep", ...range(22).map((index) => `key${index}`)];
    await lists("#keys .key", firstPage);
    await lists("#keys tr:nth-child(-n+2) pre", [
      '{\n  "b": 12345678901234567890,\n  "2": 1.10,\n  "1": 1e400,\n  "b": [\n    {},\n    [],\n    null\n  ],\n  "s": "\\u00e9\\", \\u202e{"\n}',
      '{"a":',
    ]);
    await press("Next");
    await lists(
      "#keys .key",
      range(8).map((index) => `key${22 + index}`),
    );
    assert.ok(await page.getByRole("button", { name: "Next" }).isDisabled());
    await press("Previous");
    await lists("#keys .key", firstPage);
    await press("json");
    await sees("#explanation", "On disk: 2 values");
  },

  async a_later_page_of_keys_follows_writes_and_deletes({ open, lists, press }) {
    await broker.table("t");
    await broker.write(
      "t",
      range(28).map((index) => [`key${index}`, `old${index}`]),
    );
    await open("t/keys");
    await press("Next");
    await lists("#keys pre", ["old25", "old26", "old27"]);
    await broker.write("t", [
      ["key25", "new25"],
      ["key26", null],
      ["key28", "new28"],
    ]);
    await lists("#keys pre", ["old27", "new25", "new28"]);
  },

  async a_record_with_the_focus_is_erased_too({ page, open, sees, lacks }) {
    await broker.create("t");
    await broker.put("t", "k", "secret");
    await open("t");
    await page.locator(".record").focus();
    await broker.write(
      "t",
      range(30).map((index) => [`key${index}`, "v"]),
    );
    await sees(".record", "secret", "key29");
    await page.route(/api\/record/, () => {});
    broker.cli("erase", "t", "k");
    await lacks("body", "secret");
  },

  async what_is_erased_leaves_the_screen({ page, open, sees, lacks, explain }) {
    await broker.table("table");
    await broker.create("plain");
    for (const topic of ["table", "plain"])
      await broker.write(
        topic,
        ["a", "b", "kept"].map((key) => [key, `secret-${key}`]),
      );
    for (const [topic, tab, key] of [
      ["table", "", "a"],
      ["table", "/keys", "b"],
      ["plain", "", "a"],
      ["plain", "/keys", "b"],
    ]) {
      await open(topic + tab);
      await sees(tab ? "#keys" : ".record", `secret-${key}`);
      await explain(key);
      await sees("#explanation", `secret-${key}`);
      broker.cli("erase", topic, key);
      await lacks("body", `secret-${key}`);
      await sees(tab ? "#keys" : ".record", "secret-kept");
    }

    // While the broker is slow to say what is left, what it said before is not shown for long.
    await page.route(/api\/(explain|keys)/, () => {});
    broker.cli("erase", "plain", "kept");
    await lacks("body", "secret-kept");

    await broker.create("clicks");
    await broker.put("clicks", "her-key", "from ann@example.com");
    await open("/search");
    await page.fill("#selector-1", "ann@example.com");
    await page.keyboard.press("Enter");
    await sees("#found", "her-key");
    broker.cli("forget", "--text", "ann@example.com", "--yes");
    await sees("#found", "This result is old");
    await lacks("body", "her-key");
  },
});
