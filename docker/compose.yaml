# docker compose -f docker/compose.yaml up
#
# The broker is localhost:9092 from this machine, and lastword:9092 from other containers.
name: lastword

services:
  lastword:
    image: lastword
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BUILDER: ${LASTWORD_BUILDER:-rust:1-bookworm}
    ports:
      - 127.0.0.1:${LASTWORD_PORT:-9092}:19092
    environment:
      # A client goes on to the address that its listener advertises, so each side needs its own.
      KAFKA_LISTENERS: CONTAINERS://:9092,HOST://:19092
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://lastword:9092,HOST://localhost:${LASTWORD_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT
      # For the demo only. The default is a day.
      KAFKA_LOG_CLEANER_DELETE_RETENTION_MS: 30000
    volumes:
      - data:/var/lib/kafka/data

  # Plays the tombstone story with Kafka's own tools, and exits 0 only if it saw all three stages.
  demo:
    image: apache/kafka:4.4.0
    depends_on:
      lastword:
        condition: service_healthy
    volumes:
      - ./demo.sh:/demo.sh:ro
    command: [bash, /demo.sh, "lastword:9092"]

volumes:
  data:
