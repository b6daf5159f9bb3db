# As people write it for confluentinc/cp-kafka. Only the image and the published port are variables.
services:
  kafka:
    image: ${IMAGE}
    hostname: kafka
    ports:
      - "127.0.0.1:${PORT}:9092"
    environment:
      CLUSTER_ID: "Y29uZmx1ZW50LXN0eWxlcw"
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: "broker,controller"
      KAFKA_LISTENERS: "PLAINTEXT://kafka:19092,CONTROLLER://kafka:29093,PLAINTEXT_HOST://0.0.0.0:9092"
      KAFKA_ADVERTISED_LISTENERS: "PLAINTEXT://kafka:19092,PLAINTEXT_HOST://localhost:${PORT}"
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT"
      KAFKA_CONTROLLER_QUORUM_VOTERS: "1@kafka:29093"
      KAFKA_CONTROLLER_LISTENER_NAMES: "CONTROLLER"
      KAFKA_INTER_BROKER_LISTENER_NAME: "PLAINTEXT"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_JMX_PORT: 9101
      KAFKA_JMX_HOSTNAME: localhost
      KAFKA_HEAP_OPTS: "-Xmx512M"
      KAFKA_LOG4J_ROOT_LOGLEVEL: WARN
      KAFKA_METRIC_REPORTERS: io.confluent.metrics.reporter.ConfluentMetricsReporter
      KAFKA_CONFLUENT_LICENSE_TOPIC_REPLICATION_FACTOR: 1
      CONFLUENT_METRICS_ENABLE: "false"
    volumes:
      - data:/var/lib/kafka/data
    healthcheck:
      test: ["CMD-SHELL", "nc -z localhost 9092 && kafka-broker-api-versions --bootstrap-server kafka:19092"]
      interval: 1s
      retries: 60

  init:
    image: ${IMAGE}
    entrypoint: ["/bin/sh", "-ec"]
    command:
      - |
        cub kafka-ready -b kafka:19092 1 60
        kafka-topics --bootstrap-server kafka:19092 --create --if-not-exists --topic users
        kafka-configs --bootstrap-server kafka:19092 --alter --entity-type topics --entity-name users --add-config cleanup.policy=compact

volumes:
  data:
