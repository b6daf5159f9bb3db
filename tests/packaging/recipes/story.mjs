// A tombstone's life, on the broker that the manual's recipe for Node starts.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { startBroker } from "./recipe.mjs";

// Only `require` looks in NODE_PATH.
const { Kafka, logLevel } = createRequire(import.meta.url)("kafkajs");

async function keysUpToBob(kafka) {
  const consumer = kafka.consumer({ groupId: "late", maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic: "users", fromBeginning: true });
  const keys = [];
  await new Promise((done) => {
    const eachMessage = async ({ message }) => {
      keys.push(String(message.key));
      if (keys.at(-1) === "bob") done();
    };
    consumer.run({ eachMessage });
  });
  await consumer.disconnect();
  return keys;
}

test("a late reader never hears of alice", async (t) => {
  const broker = await startBroker(t);
  const kafka = new Kafka({ brokers: [broker.servers], logLevel: logLevel.ERROR });
  const [admin, producer] = [kafka.admin(), kafka.producer()];
  const configEntries = [{ name: "cleanup.policy", value: "compact" }];
  await admin.createTopics({ topics: [{ topic: "users", configEntries }] });
  await admin.disconnect();
  await producer.connect();
  for (const [key, value] of [["alice", "Alice"], ["alice", null], ["bob", "Bob"]]) {
    await producer.send({ topic: "users", messages: [{ key, value }] });
  }
  await producer.disconnect();

  broker.run("compact", "users");
  broker.run("advance-clock", "2d");
  assert.deepEqual(await keysUpToBob(kafka), ["bob"]);
});
