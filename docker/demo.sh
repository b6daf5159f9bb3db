#!/bin/bash
# Usage: demo.sh HOST:PORT
#
# Plays the tombstone story with Kafka's own tools, against a broker that keeps tombstones 30 s.
set -euo pipefail

PATH=/opt/kafka/bin:$PATH
topic=(--bootstrap-server "$1" --topic users-demo)
# The tools are short-lived, so the optimising compiler would only cost time.
export KAFKA_JVM_PERFORMANCE_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'

consume() {
  kafka-console-consumer.sh "${topic[@]}" --from-beginning --timeout-ms 3000 \
    --formatter-property print.key=true --formatter-property print.value=true 2>/dev/null |
    grep '^user' | tr '\t' ' ' || true
}

# stage TITLE RECORD...: reads the topic again and again until it holds just these records.
stage() {
  local expected seen deadline=$((SECONDS + 60))
  expected=$(printf '%s\n' "${@:2}")
  until seen=$(consume) && [[ $seen == "$expected" ]]; do
    if ((SECONDS > deadline)); then
      printf 'FAILED: %s\nexpected:\n%s\nseen:\n%s\n' "$1" "$expected" "$seen"
      exit 1
    fi
  done
  printf '%s (after %d s)\n    %s\n' "$1" "$SECONDS" "${seen//$'\n'/$'\n'    }"
}

kafka-topics.sh "${topic[@]}" --delete --if-exists
kafka-topics.sh "${topic[@]}" --create --config cleanup.policy=compact
echo 'Writing user1:Alice, user2:Bob, and a tombstone for user1. Nothing is written after that.'
printf '%s\n' user1:Alice user2:Bob user1:null |
  kafka-console-producer.sh "${topic[@]}" --reader-property parse.key=true \
    --reader-property key.separator=: --reader-property null.marker=null

SECONDS=0
stage 'Stage 1: all three records' 'user1 Alice' 'user2 Bob' 'user1 null'
stage 'Stage 2: Alice is gone, and her tombstone stays for consumers' 'user2 Bob' 'user1 null'
stage 'Stage 3: the tombstone is gone too' 'user2 Bob'
echo 'Saw all three stages.'
