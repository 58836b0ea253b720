# For a Prometheus on the daemon's own machine, with tandemd --metrics 127.0.0.1:9464.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: tandem
    static_configs:
      - targets: ["127.0.0.1:9464"]
