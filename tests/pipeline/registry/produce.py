"""Writes the topics of avro.rs with confluent-kafka's AvroSerializer. Usage: produce.py ADDRESS

Each record's `owner` header tells the test whose it is, without naming anyone that it searches for.
"""

import json
import sys

from confluent_kafka import KafkaException, Producer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from registry import Registry

ANN, JOANN, PERTH = "ann@example.com", "joann@example.com", "ann@example.com.au"

producer = Producer({"bootstrap.servers": sys.argv[1], "compression.type": "zstd"})
registry = Registry(producer)


def check(error, _message):
    if error:
        raise KafkaException(error)


def send(topic, owner, key, value):
    """The key and the value are each a schema and a datum."""

    def serialize(field, schema, datum):
        serializer = AvroSerializer(registry, schema, conf={"subject.name.strategy.type": "TOPIC"})
        return serializer(datum, SerializationContext(topic, field))

    key, value = serialize(MessageField.KEY, *key), serialize(MessageField.VALUE, *value)
    producer.produce(topic, value, key, headers={"owner": owner}, on_delivery=check)


def record(name, **fields):
    fields = [{"name": field, "type": type} for field, type in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop.customers", "fields": fields}


def change(owner, id_type, id, before, after):
    """An event as Debezium shapes it, which takes a customer from one address to another."""
    row = record("Value", id=id_type, email=["null", "string"])
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    event = {
        "before": {"id": id, "email": before} if before else None,
        "after": {"id": id, "email": after},
        "op": "u" if before else "c",
    }
    key = json.dumps(record("Key", id=id_type)), {"id": id}
    send("customers", owner, key, (json.dumps(envelope), event))


def write_customers():
    change("her", "int", 42, None, ANN)
    change("other", "int", 420, None, JOANN)
    change("other", "int", 4, None, None)
    # Avro writes 42 as the byte 84, and -43 as 85.
    change("other", "int", 84, None, PERTH)
    change("other", "int", -43, None, None)
    # The column grows, so the same customers now have other keys.
    change("her", "long", 42, ANN, ANN)
    change("other", "long", 420, JOANN, JOANN)
    change("other", "long", 2**32 + 42, None, None)


def write_cars():
    """Uses only the schemas of the real registry, whose first one it has since marked deleted."""
    text, car, car_without_year = (registry.schemas[id] for id in (1, 2, 3))
    for owner, key, schema, fields in [
        ("her", ANN, car, {"model": "2CV", "year": "1942"}),
        ("other", JOANN, car, {"model": "1942", "year": None}),
        ("other", PERTH, car, {"model": "Ute", "year": "19420"}),
        # 49 bytes long, so that the byte before the address is the letter b.
        ("her", "fleet", car_without_year, {"model": f"{ANN} drives this one".ljust(49, ".")}),
        ("other", "fleet", car_without_year, {"model": f"{JOANN} drives this one"}),
    ]:
        send("cars", owner, (text, key), (schema, fields))


write_customers()
write_cars()
assert producer.flush(120) == 0
