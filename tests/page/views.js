// The views that are not about one topic, and what holds for all views.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { HOSTILE, broker, play, range, shell, until } = require("./browser.js");

const ANN = "ann@example.com";

const receipts = () => JSON.parse(broker.cli("receipts", "list", "--json")).receipts;

play({
  async forget_does_what_was_previewed_and_nothing_else({ page, requests, open, sees, lacks, press }) {
    await broker.table("customers");
    await broker.create("clicks");
    await broker.write("customers", [
      ["id-42", `{"email":"${ANN}"}`],
      ["id-43", `{"email":"jo${ANN}"}`],
      ["id-44", "bob@example.com"],
    ]);
    await broker.put("clicks", null, `from ${ANN}`);
    await open("/search");
    const search = async (text) => {
      await page.fill("#selector-1", text);
      await page.keyboard.press("Enter");
    };
    await search("an");
    await sees("[role=alert]", "3 characters");

    await search("bob@example.com");
    await press("Preview forget…");
    await page.fill("#word", "forget");
    await page.fill("#selector-1", ANN);
    await lacks("main", "for good", "id-44");

    await search(ANN);
    await sees("#found", "2 records match", "id-42", `jo${ANN}`);
    await press("Preview forget…");
    await sees(
      "#confirm",
      "clicks: 1 matching record will go",
      "customers: 1 matching record will go. 1 key will be deleted",
    );
    assert.ok(await page.getByRole("button", { name: "Forget", exact: true }).isDisabled());

    await broker.table("orders");
    await broker.put("orders", "1001", ANN);
    await page.fill("#reason", "request 1234");
    await page.fill("#word", "forget");
    await press("Forget");
    await sees("#confirm", "Nothing was removed", "orders: 1 matching record will go");
    assert.deepEqual(receipts(), []);

    await page.fill("#word", "forget");
    await page.getByRole("button", { name: "Forget", exact: true }).dblclick();
    await sees("#receipt", "3 records removed", "complete", "request 1234");
    assert.deepEqual(
      receipts().map((it) => [it.complete, it.reason, it.matching_records]),
      [[true, "request 1234", 3]],
    );
    for (const key of ["id-43", "id-44"]) broker.cli("get", "customers", key);
    assert.equal(
      JSON.parse(shell(`lastword find --text ${ANN} --json --http ${broker.http} || true`)).matching_records,
      0,
    );

    await lacks("body", "example.com", "id-42");
    assert.equal(await page.inputValue("#selector-1"), "");
    const kept = await page.evaluate(async () => [
      location.hash,
      history.state,
      document.title,
      document.cookie,
      localStorage.length,
      sessionStorage.length,
      await indexedDB.databases(),
    ]);
    assert.deepEqual(kept, ["#/search", null, "Search · lastword", "", 0, 0, []]);
    assert.deepEqual(
      requests.map((it) => it.url()).filter((it) => /example|request/.test(it)),
      [],
    );

    // Or it would stand below the next person's name, as if that one were done.
    await page.fill("#selector-1", "bob");
    await lacks("main", "records removed");

    await page.selectOption("#find select", "hex");
    await page.fill("#pattern", "cust.*");
    await search(Buffer.from("id-44").toString("hex"));
    await sees("#found", "1 record matches", "id-44");
    await page.route(/api\/forget/, (route) => route.abort());
    await press("Preview forget…");
    await page.fill("#word", "forget");
    await press("Forget");
    await sees("#confirm", "may have run");
  },

  async forget_leaves_no_key_in_another_view({ page, open, sees, press }) {
    await broker.create("t");
    await broker.put("t", ANN, "v");
    await open("t");
    await page.locator(".record").click();
    await sees("#explanation", "is live");
    await open("/search");
    await page.fill("#selector-1", ANN);
    await page.keyboard.press("Enter");
    await press("Preview forget…");
    await page.fill("#word", "forget");
    await press("Forget");
    await sees("#receipt", "1 record removed");
    await open("t");
    assert.equal(await page.inputValue("#key"), "");
  },

  async receipts_are_listed_verified_and_downloaded_unchanged({ page, open, sees, lists, text, press }) {
    await broker.table("t");
    await broker.write("t", [
      ["a", ANN],
      ["b", "v"],
      ["c", "v"],
    ]);
    await open("/receipts");
    await sees("#receipts", "There are no receipts");
    broker.cli("forget", "--text", ANN, "--yes", "--reason", "<b>é</b> \\ 1234");
    await broker.alter("t", { "cleanup.paused": "true" });
    shell(`! lastword erase t b --http ${broker.http}`);
    await lists("#receipts .pill", ["NOT complete", "complete"]);
    await press("Verify the whole chain");
    await sees(".verified", "Valid. The chain: 2 receipts", "1 receipt of a job that is NOT complete");

    await page.getByRole("link", { name: "No. 1" }).click();
    await sees("#receipt", "1 record removed", "<b>é</b> \\ 1234");
    await press("Verify");
    await sees(".verified", "Valid. This receipt");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Download" }).click(),
    ]);
    const file = path.join(broker.scratch, download.suggestedFilename());
    await download.saveAs(file);
    const served = await fetch(`http://${broker.http}/api/receipts/${receipts()[0].id}`);
    assert.equal(fs.readFileSync(file, "utf8"), await served.text());
    assert.match(shell(await text("#receipt .command")), /^Valid/);

    await page.getByRole("link", { name: "All receipts" }).click();
    await page.setInputFiles("#file", file);
    await sees(".verified", "Valid. The file");
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("1234", "1235"));
    await page.setInputFiles("#file", file);
    await sees(".verified", "NOT valid");
    await page.getByRole("link", { name: "No. 2" }).click();
    await sees("#receipt", "Matches may be left", "cleanup.paused");
  },

  async groups_and_traffic_are_shown({ page, open, sees, lists }) {
    await broker.create("t", 2);
    await broker.write(
      "t",
      range(10).map((index) => [`${index}`, "v"]),
    );
    await broker.commit(`a/b ${HOSTILE}`, "t", 3);
    await broker.join("Live", "t");
    await open("/groups");
    await lists("#groups td[data-title=State]", ["Stable", "Empty"]);
    await page.getByRole("link", { name: "a/b <img" }).click();
    await lists("#positions td", ["t", "0", "3", "10", "7", "nobody"]);
    await page.goBack();
    await page.getByLabel("Filter groups").fill("liv");
    await lists("#groups tbody a", ["Live"]);
    await page.getByRole("link", { name: "Live" }).click();
    await lists("#positions td[data-title='Read by']", ["the-member", "the-member"]);

    await page.getByRole("link", { name: "Traffic" }).click();
    await sees("#clients", "the-member", "librdkafka");
    await lists("#busy-topics td[data-title='Records since the start']", ["10"]);
    await until(async () => {
      await broker.put("t", "k", "v".repeat(1000));
      assert.match(await page.textContent("#busy-topics td[data-title=Written]"), /^[1-9].*B\/s/);
    });
    await page.getByRole("link", { name: "Bucket" }).click();
    await sees("main", "has no bucket");
  },

  async every_view_fits_a_phone_and_names_its_controls({ page, open, sees, explain, press }) {
    const long = "a-long-name-".repeat(12);
    await broker.table(long, 2);
    await broker.write(long, [
      ["k", "x".repeat(400)],
      ["k", null],
      ["j", `{"email":"${ANN}","text":"${"y".repeat(300)}"}`],
      ["i", "v"],
    ]);
    for (const offset of [1, 4]) await broker.commit(`${long}${offset}`, long, offset);
    const { id } = JSON.parse(broker.cli("forget", "--text", "nobody", "--yes", "--json"));
    await page.setViewportSize({ width: 390, height: 800 });
    const check = async (view) => {
      const faults = await page.evaluate(() =>
        [
          document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
          ...[...document.querySelectorAll("td, p")]
            .filter((it) => it.textContent.length > 80 && it.checkVisibility() && it.clientWidth < 170)
            .map((it) => `narrow: ${it.textContent}`),
          ...[...document.querySelectorAll("input, select, button, a")]
            .filter((it) => !it.labels?.length && !it.ariaLabel && !(it.matches("a, button") && it.textContent))
            .map((it) => it.outerHTML),
        ].filter(Boolean),
      );
      assert.deepEqual(faults, [], view);
    };
    await open(long);
    await explain("k");
    await sees("#topic", "deleted it", "behind", "† null");
    await check("the log");
    assert.ok((await page.locator("#explanation .fate").first().boundingBox()).width > 300);
    for (const [view, text] of [
      [`${long}/keys`, "yyy"],
      ["/receipts", "No. 1"],
      [`/receipts/${id}`, "For an auditor"],
      ["/groups", "Empty"],
      [`/groups/=${long}1`, "nobody"],
      ["/traffic", "Records since"],
      ["/bucket", "no bucket"],
      ["/search", "Find a person"],
    ]) {
      await open(view);
      await sees("main", text);
      await check(view);
    }
    await page.fill("#selector-1", ANN);
    await page.keyboard.press("Enter");
    await press("Preview forget…");
    await sees("#confirm", "will go");
    await check("the preview");

    const colours = () =>
      page.evaluate(() =>
        ["color", "backgroundColor"].map((name) => parseInt(getComputedStyle(document.body)[name].slice(4))),
      );
    const [ink, paper] = await colours();
    await page.emulateMedia({ colorScheme: "dark" });
    const [darkInk, darkPaper] = await colours();
    assert.ok(ink < paper && darkInk > darkPaper);
  },
});
