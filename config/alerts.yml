# Prometheus alert rules for lastword. Load them with `rule_files: [alerts.yml]`.
# LastwordDown expects the scrape job to be called lastword.
groups:
  - name: lastword
    rules:
      - alert: LastwordDown
        expr: up{job="lastword"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not responding"
          description: Nothing is erased while the broker is down. Overdue erasures run when it restarts.

      - alert: LastwordDeadlineMissed
        expr: lastword_deadline_overdue_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: "Erasure in {{ $labels.topic }} is {{ $value | humanizeDuration }} late"
          description: "`lastword status {{ $labels.topic }}` says what blocks compaction."

      - alert: LastwordMissedDelete
        expr: lastword_group_missed_deletes > 0
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.consumergroup }} missed a delete in {{ $labels.topic }}"
          description: >-
            Empty the group's own copy of the data, then reset the group to the earliest offset.
            Replaying the topic is not enough: the deleted key would stay in that copy.

      - alert: LastwordTombstonesHeld
        expr: lastword_tombstone_holds > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tombstones in {{ $labels.topic }} are past their retention and are held for a group"
          description: >-
            The group misses these deletes unless it reads them within tombstone.hold.max.ms.
            `lastword status {{ $labels.topic }}` names the group.

      - alert: LastwordPartitionUncleanable
        expr: kafka_log_logcleanermanager_uncleanable_partitions_count > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Compacted partitions that cannot be cleaned: {{ $value }}"
          description: "`lastword health` names the file or the fault."

      - alert: LastwordDegraded
        expr: lastword_degraded == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is degraded"
          description: "`lastword health` gives the reason."

      - alert: LastwordDiskFull
        expr: lastword_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} rejects writes: its disk is full"
          description: Free some disk space, or compact or delete a topic. The broker then recovers by itself.

      - alert: LastwordDiskLow
        expr: lastword_disk_available_bytes / lastword_disk_size_bytes < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left"
          description: Writes are rejected once free space falls to log.disk.reserve.bytes.

      - alert: LastwordBucketDown
        expr: lastword_bucket_outage_seconds > 30
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has not reached its bucket for {{ $value | humanizeDuration }}"
          description: >-
            With bucket.acks=wait, writes are refused. With background, new writes are only on the
            broker's disk. `lastword health` gives the cause.

      - alert: LastwordBucketBehind
        expr: lastword_bucket_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bucket of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind"
          description: Writes come faster than the bucket takes them. A takeover would lose that much.

      - alert: LastwordCheckpointFailing
        expr: lastword_bucket_checkpoint_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Nothing is erased in the bucket of {{ $labels.instance }}"
          description: "`lastword health` gives the cause."
