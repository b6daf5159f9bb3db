"""Drives kafka-python, aiokafka or confluent-kafka. See driver.rs for the commands."""

import asyncio
import logging
import select
import sys

import aiokafka
import confluent_kafka
import kafka


def records_for(codec):
    name = codec.encode()
    value = name * 100
    return [
        (name + b"-kept", value),
        (name + b"-deleted", value),
        (name + b"-deleted", None),
        (name + b"-empty", b""),
    ]


def show(partition, offset, key, value):
    size = -1 if value is None else len(value)
    print(partition, offset, (key or b"").decode(), size, (value or b"").decode())


def input_is_open():
    # Nothing is ever written to it, so it is readable only at its end.
    return not select.select([sys.stdin], [], [], 0)[0]


def producer_settings(address, codec):
    """For kafka-python and aiokafka, which name their settings alike."""
    return {"bootstrap_servers": address, "compression_type": None if codec == "none" else codec}


def consumer_settings(address, group, fetch_bytes, isolation):
    return {
        "bootstrap_servers": address,
        "group_id": group,
        "auto_offset_reset": "earliest",
        "auto_commit_interval_ms": 100,
        "isolation_level": isolation,
        "max_partition_fetch_bytes": int(fetch_bytes),
    }


class KafkaPython:
    def write(self, address, topic, codec):
        producer = kafka.KafkaProducer(**producer_settings(address, codec))
        sent = [producer.send(topic, key=key, value=value) for key, value in records_for(codec)]
        for future in sent:
            future.get()
        producer.close()

    def read(self, topic, settings):
        consumer = kafka.KafkaConsumer(topic, **settings)
        while input_is_open():
            for records in consumer.poll(timeout_ms=100).values():
                for record in records:
                    show(record.partition, record.offset, record.key, record.value)
        consumer.close()


class AioKafka:
    def write(self, address, topic, codec):
        async def write():
            async with aiokafka.AIOKafkaProducer(**producer_settings(address, codec)) as producer:
                sent = [await producer.send(topic, value, key) for key, value in records_for(codec)]
                await asyncio.gather(*sent)

        asyncio.run(write())

    def read(self, topic, settings):
        async def read():
            async with aiokafka.AIOKafkaConsumer(topic, **settings) as consumer:
                while input_is_open():
                    for records in (await consumer.getmany(timeout_ms=100)).values():
                        for record in records:
                            show(record.partition, record.offset, record.key, record.value)

        asyncio.run(read())


class ConfluentKafka:
    """A current librdkafka."""

    def write(self, address, topic, codec):
        settings = {"bootstrap.servers": address, "compression.type": codec, "log_level": 4}
        producer = confluent_kafka.Producer(settings)
        for key, value in records_for(codec):
            producer.produce(topic, value, key, on_delivery=lambda error, _: self.check(error))
        producer.flush()

    def read(self, topic, settings):
        settings = {name.replace("_", "."): value for name, value in settings.items()}
        consumer = confluent_kafka.Consumer(settings | {"error_cb": self.check, "log_level": 4})
        consumer.subscribe([topic])
        while input_is_open():
            if (message := consumer.poll(0.1)) is not None:
                self.check(message.error())
                show(message.partition(), message.offset(), message.key(), message.value())
        consumer.close()

    def check(self, error):
        if error:
            raise confluent_kafka.KafkaException(error)


def main(library, command, address, topic, *rest):
    logging.basicConfig(level=logging.ERROR)
    clients = {"kafka-python": KafkaPython, "aiokafka": AioKafka, "confluent-kafka": ConfluentKafka}
    client = clients[library]()
    if command == "write":
        for codec in rest:
            client.write(address, topic, codec)
    else:
        client.read(topic, consumer_settings(address, *rest))


main(*sys.argv[1:])
