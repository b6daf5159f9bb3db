// Drives kafkajs. See driver.rs for the commands.
const { once } = require("node:events");
const { CompressionTypes, Kafka, Partitioners, logLevel } = require("kafkajs");

const CODECS = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP };

async function write(kafka, topic, ...codecs) {
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  for (const codec of codecs) {
    const value = codec.repeat(100);
    const messages = [
      { key: `${codec}-kept`, value },
      { key: `${codec}-deleted`, value },
      { key: `${codec}-deleted`, value: null },
      { key: `${codec}-empty`, value: "" },
    ];
    await producer.send({ topic, compression: CODECS[codec], messages });
  }
  await producer.disconnect();
}

async function read(kafka, topic, groupId, fetchBytes, isolation) {
  const inputEnded = once(process.stdin.resume(), "end");
  const consumer = kafka.consumer({
    groupId,
    maxBytesPerPartition: Number(fetchBytes),
    maxWaitTimeInMs: 500,
    readUncommitted: isolation === "read_uncommitted",
  });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message: { offset, key, value } }) =>
      console.log(`${partition} ${offset} ${key ?? ""} ${value?.length ?? -1} ${value ?? ""}`),
  });
  await inputEnded;
  await consumer.disconnect();
}

const [command, address, ...rest] = process.argv.slice(2);
const logCreator = () => (entry) => console.error(entry.log);
({ write, read })[command](new Kafka({ brokers: [address], logLevel: logLevel.WARN, logCreator }), ...rest);
