# Prometheus alert rules for lastword. Load them with `rule_files: [alerts.yml]`.
# LastwordDown and LastwordDescriptorsLow expect the scrape job to be called lastword.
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

      - alert: LastwordDiskSlow
        expr: histogram_quantile(0.99, rate(lastword_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One sync in a hundred on {{ $labels.instance }} takes {{ $value | humanizeDuration }}"
          description: Writes wait for these syncs. The disk is overloaded, or failing.

      - alert: LastwordDiskStalled
        expr: lastword_disk_stalled_seconds > 10
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has waited {{ $value | humanizeDuration }} for its disk"
          description: A write or a sync has not returned. The broker carries on when it does.

      - alert: LastwordProduceSlow
        expr: histogram_quantile(0.99, rate(lastword_request_duration_seconds_bucket{api="Produce"}[5m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in a hundred to {{ $labels.instance }} takes {{ $value | humanizeDuration }}"
          description: Look at the sync latency and the bucket. `lastword clients` lists the busiest clients.

      # Most other errors are a client's mistake, or a routine step of the protocol.
      - alert: LastwordRequestsFailing
        expr: rate(lastword_request_errors_total{error=~"KAFKA_STORAGE_ERROR|UNKNOWN_SERVER_ERROR"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.api }} requests to {{ $labels.instance }} fail with {{ $labels.error }}"
          description: "`lastword health` or the broker's log gives the cause."

      - alert: LastwordLoginsFailing
        expr: increase(lastword_failed_logins_total[5m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Logins keep failing on the listener {{ $labels.listener }} of {{ $labels.instance }}"
          description: A client has an old password or certificate, or someone is guessing. The log has the address.

      - alert: LastwordCertificateExpiring
        expr: lastword_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.listener }} on {{ $labels.instance }} has under 14 days left"
          description: Replace the key store's file. The broker loads it without a restart.

      - alert: LastwordRequestsDenied
        expr: increase(lastword_authorization_denials_total[5m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The ACLs of {{ $labels.instance }} keep refusing requests"
          description: The log's audit lines name the user and the right that it lacks.

      - alert: LastwordClientsThrottled
        expr: rate(lastword_throttled_seconds_total[5m]) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A {{ $labels.quota }} quota on {{ $labels.instance }} holds clients back"
          description: "`lastword clients` shows which."

      # Connections may take three quarters of the descriptors.
      - alert: LastwordDescriptorsLow
        expr: process_open_fds{job="lastword"} / process_max_fds > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors"
          description: New connections may soon be refused. `lastword clients` counts each client's connections.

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
