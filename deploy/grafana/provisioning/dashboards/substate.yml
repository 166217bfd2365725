apiVersion: 1
providers:
  - name: substate
    type: file
    options:
      path: /etc/grafana/dashboards
