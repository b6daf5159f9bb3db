"""Starts the image named by IMAGE in both of Testcontainers' modes, and prints a tombstone's round trip."""

import os
from itertools import islice

from kafka import KafkaConsumer, KafkaProducer
from testcontainers.community.kafka import KafkaContainer


def round_trip(servers):
    producer = KafkaProducer(bootstrap_servers=servers)
    for value in (b"Alice", None):
        producer.send("users", key=b"user1", value=value).get(timeout=30)
    producer.close()

    consumer = KafkaConsumer(
        "users",
        bootstrap_servers=servers,
        group_id="readers",
        auto_offset_reset="earliest",
    )
    for record in islice(consumer, 2):
        ending = " deleted" if record.value is None else "=" + record.value.decode()
        print(record.key.decode() + ending)
    consumer.close()


image = os.environ["IMAGE"]
for container in (KafkaContainer(image), KafkaContainer(image).with_kraft()):
    with container as kafka:
        round_trip(kafka.get_bootstrap_server())
