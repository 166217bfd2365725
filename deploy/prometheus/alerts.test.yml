# promtool test rules alerts.test.yml. Each rule is seen to stay quiet, and then to fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a failing check alerts until it passes
    interval: 1h
    input_series:
      - { series: 'substate_check_mismatches{instance="a", check="nightly"}', values: 0 2 2 2 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: ReplayMismatch, exp_alerts: [] }
      - eval_time: 3h1m
        alertname: ReplayMismatch
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, check: nightly }
            exp_annotations: { summary: A replay disagrees with its record }
      - { eval_time: 4h1m, alertname: ReplayMismatch, exp_alerts: [] }

  - name: a mismatch in any job alerts for an hour
    interval: 1m
    input_series:
      - { series: 'substate_last_mismatch_timestamp_seconds{instance="a"}', values: 0x119 7200x90 }
    alert_rule_test:
      - { eval_time: 119m, alertname: ReplayMismatch, exp_alerts: [] }
      - eval_time: 121m
        alertname: ReplayMismatch
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: A replay disagrees with its record }
      - { eval_time: 181m, alertname: ReplayMismatch, exp_alerts: [] }

  - name: a check, a job, a disk and the server
    interval: 1m
    input_series:
      - { series: 'substate_check_deadline_timestamp_seconds{check="nightly"}', values: 900x30 }
      - { series: 'substate_job_idle_seconds{slot="1", type="replay"}', values: 0+60x30 }
      - { series: 'substate_disk_available_bytes{folder="archive"}', values: 11x14 9x15 }
      - { series: 'substate_disk_size_bytes{folder="archive"}', values: 100x30 }
      - { series: 'up{job="substate"}', values: 1x14 0x15 }
    alert_rule_test:
      - { eval_time: 14m, alertname: CheckDidNotRun, exp_alerts: [] }
      - { eval_time: 14m, alertname: JobStalled, exp_alerts: [] }
      - { eval_time: 14m, alertname: DiskLow, exp_alerts: [] }
      - { eval_time: 14m, alertname: ServerDown, exp_alerts: [] }
      - eval_time: 25m
        alertname: CheckDidNotRun
        exp_alerts:
          - exp_labels: { severity: warning, check: nightly }
            exp_annotations: { summary: The check nightly has given no result for two of its intervals }
      - eval_time: 25m
        alertname: JobStalled
        exp_alerts:
          - exp_labels: { severity: warning, slot: "1", type: replay }
            exp_annotations: { summary: A replay job has made no progress for 15 minutes }
      - eval_time: 25m
        alertname: DiskLow
        exp_alerts:
          - exp_labels: { severity: warning, folder: archive }
            exp_annotations: { summary: Less than a tenth of the disk under the archive folder is free }
      - eval_time: 25m
        alertname: ServerDown
        exp_alerts:
          - exp_labels: { severity: critical, job: substate }
            exp_annotations: { summary: "The server does not answer, so no check is running" }

  - name: a follower that lags, has ended or cannot reach its node; a backfill is none of these
    interval: 1m
    input_series:
      - { series: 'substate_recorder_following{instance="lags"}', values: 1x30 }
      - { series: 'substate_recorder_lag_blocks{instance="lags"}', values: 0+5x30 }
      - { series: 'substate_recorder_following{instance="ended"}', values: 1x6 0x23 }
      - { series: 'substate_recorder_following{instance="cut-off"}', values: 1x30 }
      - { series: 'substate_job_idle_seconds{instance="cut-off", slot="0", type="record"}', values: 0x6 60+60x23 }
      - { series: 'substate_recorder_lag_blocks{instance="backfill"}', values: 9000x30 }
    alert_rule_test:
      - { eval_time: 12m, alertname: RecorderBehind, exp_alerts: [] }
      - eval_time: 25m
        alertname: RecorderBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: lags }
            exp_annotations: &behind { summary: The archive is not keeping up with its node }
          - { exp_labels: { severity: warning, instance: ended }, exp_annotations: *behind }
          - { exp_labels: { severity: warning, instance: cut-off }, exp_annotations: *behind }

  - name: a node announces an unknown fork
    interval: 1m
    input_series:
      - { series: 'substate_recorder_unknown_fork_timestamp_seconds{instance="a"}', values: 0x4 1893456000x5 }
    alert_rule_test:
      - { eval_time: 4m, alertname: UnknownFork, exp_alerts: [] }
      - eval_time: 6m
        alertname: UnknownFork
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The node announces a fork that this version lacks, at 2030-01-01 00:00:00 +0000 UTC
