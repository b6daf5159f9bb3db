# docker compose -f docker/compose.bucket.yaml up --wait
#
# Two brokers on one bucket: one serves, and the other stands by. Give clients both addresses:
# localhost:9092,localhost:9093 from this machine, and a:9092,b:9092 from other containers.
name: lastword-bucket

x-broker: &broker
  image: lastword
  # A broker that has been fenced exits. This brings it back, as the standby.
  restart: unless-stopped
  depends_on:
    minio:
      condition: service_healthy

x-settings: &settings
  KAFKA_BUCKET_URL: s3://lastword/cluster
  KAFKA_BUCKET_STANDBY: "true"
  KAFKA_LISTENERS: CONTAINERS://:9092,HOST://:19092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_ALLOW_HTTP: "true"
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: &key-id made-up-key-id
  AWS_SECRET_ACCESS_KEY: &secret-key made-up-secret-key

services:
  a:
    <<: *broker
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BUILDER: ${LASTWORD_BUILDER:-rust:1-bookworm}
    hostname: a
    ports:
      - 127.0.0.1:${LASTWORD_PORT:-9092}:19092
    environment:
      <<: *settings
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://a:9092,HOST://localhost:${LASTWORD_PORT:-9092}
      # Starts the cluster if the prefix is empty.
      KAFKA_BUCKET_BOOTSTRAP: "true"
    volumes:
      - data-a:/var/lib/kafka/data

  b:
    <<: *broker
    # The image is the one built for a.
    pull_policy: never
    hostname: b
    ports:
      - 127.0.0.1:${LASTWORD_PORT_B:-9093}:19092
    environment:
      <<: *settings
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://b:9092,HOST://localhost:${LASTWORD_PORT_B:-9093}
    volumes:
      - data-b:/var/lib/kafka/data

  # It stands in for a real object store, and has no second copy of its own.
  minio:
    image: lastword-minio
    pull_policy: build
    build:
      context: minio
      args:
        BUILDER: ${MINIO_BUILDER:-mambaorg/micromamba}
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: *key-id
      MINIO_ROOT_PASSWORD: *secret-key
    volumes:
      - bucket:/data

volumes:
  data-a:
  data-b:
  bucket:
