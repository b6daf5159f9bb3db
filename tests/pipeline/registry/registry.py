"""Keeps a serializer's schemas in `_schemas`, as Confluent's registry does. See README.md."""

import json
from pathlib import Path

from confluent_kafka.schema_registry import RegisteredSchema, SchemaRegistryClient


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def schema_record(subject, version, id, schema, deleted=False):
    key = {"keytype": "SCHEMA", "subject": subject, "version": version, "magic": 1}
    value = {"subject": subject, "version": version, "id": id, "schema": schema, "deleted": deleted}
    return compact(key), compact(value)


class Registry(SchemaRegistryClient):
    def __init__(self, producer):
        # Never contacted: the serializer calls only the method below.
        super().__init__({"url": "mock://"})
        self.producer = producer
        self.schemas = {}
        self.subjects = []
        # A registry writes this when it starts.
        producer.produce("_schemas", None, compact({"keytype": "NOOP", "magic": 0}))
        for line in Path(__file__).with_name("confluent.txt").read_text().splitlines():
            key, value = line.split()
            producer.produce("_schemas", value, key)
            if json.loads(key)["keytype"] == "SCHEMA":
                fields = json.loads(value)
                assert schema_record(**fields) == (key, value)
                self.schemas[fields["id"]] = fields["schema"]

    def register_schema_full_response(self, subject, schema, normalize_schemas=False):
        text = compact(json.loads(schema.schema_str))
        id = next((id for id, known in self.schemas.items() if known == text), None)
        if id is None:
            id = max(self.schemas) + 1
            self.schemas[id] = text
            self.subjects.append(subject)
            key, value = schema_record(subject, self.subjects.count(subject), id, text)
            self.producer.produce("_schemas", value, key)
        return RegisteredSchema(subject=subject, version=None, schema_id=id, guid=None, schema=schema)
