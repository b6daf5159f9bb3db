// Opens the page in headless Chromium, searches for a key, and prints what it saw as JSON.
//
//   node tests/inspect/page.js URL KEY [SCREENSHOT.png]
//
// It speaks the DevTools protocol over a pipe, so it needs no packages.
"use strict";

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const [url, key, screenshot] = process.argv.slice(2);
const profile = fs.mkdtempSync(path.join(os.tmpdir(), "lastword-chromium-"));
const browser = spawn(process.env.CHROMIUM ?? "chromium", [
  // As root, Chromium will not start with its sandbox.
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
  "--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  `--user-data-dir=${profile}`,
], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });

const seen = { requests: [], problems: [] };
const waiting = new Map();
let sessionId;
let unread = "";

browser.stdio[4].setEncoding("utf8").on("data", (chunk) => {
  const messages = (unread + chunk).split("\0");
  unread = messages.pop();
  for (const { id, result, error, method, params } of messages.map((message) => JSON.parse(message))) {
    waiting.get(id)?.(result ?? { error });
    if (method === "Network.requestWillBeSent") seen.requests.push(params.request.url);
    if (method === "Runtime.exceptionThrown" || method === "Page.javascriptDialogOpening") seen.problems.push(params);
    if (method === "Log.entryAdded" && params.entry.level === "error") seen.problems.push(params.entry);
  }
});

function send(method, params = {}) {
  const id = waiting.size + 1;
  browser.stdio[3].write(`${JSON.stringify({ id, sessionId, method, params })}\0`);
  return new Promise((resolve) => waiting.set(id, resolve));
}

const evaluate = async (expression) => (await send("Runtime.evaluate", { expression, returnByValue: true })).result?.value;

async function until(condition) {
  const deadline = Date.now() + 60_000;
  while (!(await evaluate(`Boolean(${condition})`))) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${condition}: ${JSON.stringify(seen.problems)}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

const texts = (selector) => evaluate(`[...document.querySelectorAll("${selector}")].map((e) => e.textContent)`);

async function look() {
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  await Promise.all(["Network", "Runtime", "Page", "Log"].map((domain) => send(`${domain}.enable`)));
  await send("Emulation.setDeviceMetricsOverride", { width: 1120, height: 760, deviceScaleFactor: 1, mobile: false });
  await send("Page.navigate", { url });
  await until("document.querySelector('button.record')");

  await evaluate("document.querySelector('#key').focus()");
  await send("Input.insertText", { text: key });
  await evaluate("document.querySelector('#search button').click()");
  await until("document.querySelector('#explanation tr')");
  if (screenshot) {
    const { data } = await send("Page.captureScreenshot", { captureBeyondViewport: true });
    fs.writeFileSync(screenshot, Buffer.from(data, "base64"));
  }
  seen.topics = await texts("#topics b");
  seen.segments = await texts(".segment .label");
  seen.markers = await texts(".position");
  seen.records = await texts(".record");
  seen.countdowns = await texts("#stages time");
  seen.explanation = await texts("#explanation tr");
  seen.injected = await texts("img, body script");

  await evaluate("document.querySelector('#compact').click()");
  await until("!document.querySelector('.superseded')");
  seen.recordsAfterPass = await texts(".record");
  console.log(JSON.stringify(seen));
}

look().finally(async () => {
  sessionId = undefined;
  send("Browser.close");
  await once(browser, "exit");
  fs.rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
});
