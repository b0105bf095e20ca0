# Alert rules for `sparklab metrics`. Name this file under rule_files in prometheus.yml, and adjust
# the times to your timers: these expect metrics every few minutes, and the rest at least daily.
groups:
  - name: sparklab
    rules:
      - alert: SparklabMetricsStale
        expr: time() - sparklab_generated_timestamp_seconds > 1800 or absent(sparklab_generated_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "`sparklab metrics` has not run for half an hour"

      - alert: SparklabServerDown
        expr: sparklab_host_up{kind="server"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} does not answer"

      - alert: SparklabNfsDown
        expr: sparklab_nfs_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "NFS on {{ $labels.host }} does not answer"

      - alert: SparklabHostPending
        expr: sparklab_host_pending == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has not taken the latest records"

      - alert: SparklabCheckFails
        expr: sparklab_doctor_status == 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} fails the check {{ $labels.check }}"

      - alert: SparklabSyncStale
        expr: time() - sparklab_last_sync_timestamp_seconds > 86400
        labels: {severity: warning}
        annotations:
          summary: The directory has not been read for a day

      - alert: SparklabCollectionStale
        expr: time() - sparklab_last_collection_timestamp_seconds{kind="server"} > 86400
        labels: {severity: warning}
        annotations:
          summary: "No access events were collected from {{ $labels.host }} for a day"

      - alert: SparklabServerFull
        expr: sparklab_server_free_bytes / sparklab_server_size_bytes < 0.1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} has {{ $value | humanizePercentage }} free"

      - alert: SparklabQuotaNearlyUsed
        expr: sparklab_quota_used_bytes / sparklab_quota_limit_bytes > 0.95
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} is nearly full"

      - alert: SparklabSlowReads
        expr: >
          rate(sparklab_nfs_operation_seconds_total{operation="read"}[30m])
          / rate(sparklab_nfs_operations_total{operation="read"}[30m]) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Reads on {{ $labels.host }} take {{ $value | humanizeDuration }}"

      - alert: SparklabRetransmissions
        expr: rate(sparklab_nfs_retransmissions_total[30m]) / rate(sparklab_nfs_calls_total[30m]) > 0.001
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} sends NFS calls again"

      - alert: SparklabPauseFrames
        expr: rate(sparklab_link_events_total{name=~".*pause.*"}[30m]) > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.host }} is congested ({{ $labels.name }})"

      - alert: SparklabRoceErrors
        expr: >
          rate(sparklab_rdma_events_total{name!~".*(cnp|ecn).*"}[30m]) > 1
          or rate(sparklab_link_events_total{name!~".*pause.*"}[30m]) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.host }} counts {{ $labels.name }}"

      - alert: SparklabTaskFailed
        expr: sparklab_task_status == 3
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.task }} on {{ $labels.host }} has failed or is overdue"

      - alert: SparklabNoBackup
        expr: sparklab_task_status{task="backup"} == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has no backup"
