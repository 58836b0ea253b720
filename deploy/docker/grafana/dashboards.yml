apiVersion: 1
providers:
  - name: Tandem
    options:
      path: /etc/grafana/dashboards
