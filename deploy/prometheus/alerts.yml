groups:
  - name: substate
    rules:
      # A check's alert lasts until the check passes again. Any other mismatch alerts for an hour.
      - alert: ReplayMismatch
        expr: >-
          substate_check_mismatches > 0
          or on (instance) time() - substate_last_mismatch_timestamp_seconds < 3600
        labels: { severity: critical }
        annotations:
          summary: A replay disagrees with its record

      - alert: CheckDidNotRun
        expr: time() > substate_check_deadline_timestamp_seconds
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The check {{ $labels.check }} has given no result for two of its intervals

      - alert: JobStalled
        expr: substate_job_idle_seconds > 900
        labels: { severity: warning }
        annotations:
          summary: A {{ $labels.type }} job has made no progress for 15 minutes

      - alert: RecorderBehind
        expr: >-
          max by (job, instance) (substate_recorder_following == 0
          or substate_recorder_lag_blocks > 32 and substate_recorder_following
          or on (instance) substate_job_idle_seconds{type="record"} > 60 and on (instance) substate_recorder_following)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The archive is not keeping up with its node

      - alert: UnknownFork
        expr: substate_recorder_unknown_fork_timestamp_seconds > 0
        labels: { severity: warning }
        annotations:
          summary: The node announces a fork that this version lacks, at {{ $value | humanizeTimestamp }}

      - alert: DiskLow
        expr: substate_disk_available_bytes / substate_disk_size_bytes < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Less than a tenth of the disk under the {{ $labels.folder }} folder is free

      - alert: ServerDown
        expr: up{job="substate"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server does not answer, so no check is running
