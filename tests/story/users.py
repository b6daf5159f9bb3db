"""Usage: users.py write|read ADDRESS. The story's writes, or a read to the end, in kafka-python."""

import sys

from kafka import KafkaConsumer, KafkaProducer, TopicPartition


def write(address):
    producer = KafkaProducer(bootstrap_servers=address)
    sent = [
        producer.send("users", key=b"user123", value=b"Alice"),
        producer.send("users", key=b"user456", value=b"Bob"),
        producer.send("users", key=b"user123", value=None),
    ]
    for future in sent:
        future.get()
    producer.close()


def read(address):
    partition = TopicPartition("users", 0)
    consumer = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest")
    consumer.assign([partition])
    end = consumer.end_offsets([partition])[partition]
    while consumer.position(partition) < end:
        for record in consumer.poll(timeout_ms=100).get(partition, []):
            print(record.key, record.value)
    consumer.close()


{"write": write, "read": read}[sys.argv[1]](sys.argv[2])
