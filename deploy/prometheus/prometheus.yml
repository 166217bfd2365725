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
