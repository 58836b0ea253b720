global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tandem
    static_configs:
      - targets: ["tandemd:9464"]
