// What the scenes share: a page in headless Chromium, steps for `stage.rs` to take, and ways to wait.
//
// Every scene also fails on a script error, a breach of the content policy, a dialog or a request to another site.
// With PAGE_FROM_DISK set, the page's files come from the checkout and not from the binary.
"use strict";

const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { Kafka, logLevel } = require("kafkajs");
const { chromium } = require("playwright-core");

const PATIENCE_MS = 60_000;
/** A name that would do harm in a page, or a shell, that took it literally. */
const HOSTILE = "<img src=x onerror=alert(1)>'\"`$(id)` \\ \n\u001b\u202ea\u200db";

const setting = JSON.parse(process.argv[2]);
const url = new URL(setting.url);
const replies = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function step(name, ...parts) {
  console.log(JSON.stringify({ [name]: parts }));
  await replies.next();
}

const bytes = (data) => (data === null ? null : [...Buffer.from(data)]);

/** Runs a line of bash, with `lastword` on its path. */
function shell(line, ...parts) {
  const env = { ...setting.environment, PATH: `${path.dirname(setting.binary)}:${process.env.PATH}` };
  const { status, stdout, stderr } = spawnSync("bash", ["-c", line, "bash", ...parts], {
    env,
    cwd: setting.scratch,
    encoding: "utf8",
  });
  assert.equal(status, 0, `${line} ${parts}\n${stdout}${stderr}`);
  return stdout;
}

const broker = {
  kafka: setting.kafka,
  http: url.host,
  scratch: setting.scratch,
  create: (topic, partitions = 1, settings = {}) => step("create", topic, partitions, settings),
  /** A compacted topic that is cleaned only for a deadline or on request. */
  table: (topic, partitions = 1, settings = {}) =>
    broker.create(topic, partitions, { "cleanup.policy": "compact", "min.cleanable.dirty.ratio": "1", ...settings }),
  alter: (topic, settings) => step("alter", topic, settings),
  remove: (topic) => step("remove", topic),
  /** Each record is `[key, value, headers]`. */
  write: (topic, records, partition = 0) =>
    step(
      "write",
      topic,
      partition,
      records.map(([key, value, headers = []]) => [
        bytes(key),
        bytes(value),
        headers.map(([name, data]) => [name, bytes(data)]),
      ]),
    ),
  put: (topic, key, value) => broker.write(topic, [[key, value]]),
  /** Writes one record in a transaction, which stays open until its `commit` is called. */
  async begin(topic, key, value) {
    const client = new Kafka({ brokers: [setting.kafka], logLevel: logLevel.NOTHING });
    const producer = client.producer({ transactionalId: "open", transactionTimeout: 900_000 });
    await producer.connect();
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: [{ key, value }] });
    return transaction;
  },
  commit: (group, topic, offset, partition = 0) => step("commit", group, topic, partition, String(offset)),
  join: (group, topic) => step("join", group, topic),
  allow: (user, rule) => step("allow", user, rule),
  signal: (name) => step("signal", name),
  restart: (settings = {}) => step("restart", settings),
  dropProp: () => step("dropProp"),
  cli: (...parts) => shell('lastword "$@"', ...parts, "--http", url.origin),
};

/** Tries `check` until it no longer throws. */
async function until(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

function tools(page, requests) {
  const texts = (selector) => page.locator(selector).allTextContents();
  const text = async (selector) => (await texts(selector)).join("\n");
  const has = (whole, part) => (part instanceof RegExp ? part.test(whole) : whole.includes(part));
  /** Waits until the elements' text has, or lacks, each of the parts. */
  const expecting =
    (wanted) =>
    (selector, ...parts) =>
      until(async () => {
        const whole = await text(selector);
        for (const part of parts)
          assert.equal(has(whole, part), wanted, `${part} in ${selector}: ${whole.slice(0, 3000)}`);
      });
  return {
    page,
    requests,
    texts,
    text,
    sees: expecting(true),
    lacks: expecting(false),
    lists: (selector, expected) => until(async () => assert.deepEqual(await texts(selector), expected)),
    open: (hash = "") => page.goto(`${setting.url}${hash && `#${hash}`}`),
    press: (name) => page.getByRole("button", { name, exact: true }).first().click(),
    async explain(key) {
      await page.fill("#key", key);
      await page.press("#key", "Enter");
    },
    /** Waits until the page has asked the broker again, and drawn its answer. */
    async polled() {
      for (let turn = 0; turn < 2; turn++) await page.waitForResponse(/api\/outline/);
    },
  };
}

function findChromium() {
  const places = (process.env.PATH ?? "").split(path.delimiter).map((folder) => path.join(folder, "chromium"));
  return (
    process.env.CHROMIUM ?? places.find((place) => fs.existsSync(place)) ?? assert.fail("chromium is not installed")
  );
}

async function run(scene) {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ignoreHTTPSErrors: true });
    page.setDefaultTimeout(PATIENCE_MS);
    const [problems, requests] = [[], []];
    page.on("pageerror", (error) => problems.push(error.stack));
    page.on("dialog", (dialog) => problems.push(`a dialog: ${dialog.message()}`));
    page.on(
      "console",
      (it) => it.type() === "error" && !it.text().startsWith("Failed to load resource") && problems.push(it.text()),
    );
    page.on("request", (request) => requests.push(request));
    if (process.env.PAGE_FROM_DISK) {
      await page.route(/\.(js|css)$/, (route) =>
        route.fulfill({ path: path.join(__dirname, "../../src/http/page", path.basename(route.request().url())) }),
      );
    }
    await scene(tools(page, requests)).finally(() => assert.deepEqual(problems, []));
    assert.deepEqual(
      requests.map((it) => new URL(it.url())).filter((it) => it.host !== url.host),
      [],
    );
    assert.equal(await page.locator("img, body script").count(), 0);
  } finally {
    await browser.close();
  }
}

/** Plays the one of these scenes that the test names. */
function play(scenes) {
  run(scenes[setting.scene] ?? assert.fail(`there is no scene ${setting.scene}`)).then(
    () => process.exit(0),
    (error) => {
      console.error(error);
      process.exit(1);
    },
  );
}

const range = (length) => Array.from({ length }, (_, index) => index);

module.exports = { HOSTILE, broker, play, range, shell, until };
