# SUBSTATE_TOKEN=... GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up --build
name: substate

services:
  substate:
    build: { context: .., dockerfile: deploy/Dockerfile }
    environment:
      SUBSTATE_TOKEN: ${SUBSTATE_TOKEN:?choose a long random token}
      SUBSTATE_CONFIG: /etc/substate/substate.toml
    ports: ["127.0.0.1:8640:8640"]
    volumes: ["archive:/data", "../config:/etc/substate:ro"]
    stop_grace_period: 15s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.17.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "series:/prometheus"]
    secrets: [substate_token]
    extra_hosts: ["host.docker.internal:host-gateway"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/substate.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  substate_token: { environment: SUBSTATE_TOKEN }

volumes:
  archive:
  grafana:
  series:
