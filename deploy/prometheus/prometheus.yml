global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: substate
    authorization:
      credentials_file: /run/secrets/substate_token
    static_configs:
      - targets: ["substate:8640"]

  # A command that is started on the host with --metrics. It is down between runs, and that raises no alert.
  - job_name: substate-command
    static_configs:
      - targets: ["host.docker.internal:8641"]
