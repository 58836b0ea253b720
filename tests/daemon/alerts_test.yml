# For `promtool test rules`: a node on which everything is wrong, and one that is merely busy.
rule_files:
  - ../../deploy/monitoring/alerts.yml

evaluation_interval: 5m

tests:
  - interval: 5m
    input_series:
      - {series: 'up{job="tandem", instance="bad"}', values: 0+0x160}
      - {series: 'tandem_device_up{instance="bad", device="2"}', values: 0+0x160}
      - {series: 'tandem_gpu_failures_total{instance="bad", device="2"}', values: 0+1x160}
      - {series: 'tandem_device_temperature_celsius{instance="bad", device="2"}', values: 95+0x160}
      - {series: 'tandem_workers_confined{instance="bad"}', values: 1+0x160}
      - {series: 'tandem_limits_enforced{instance="bad"}', values: 0+0x160}
      - {series: 'tandem_jobs{instance="bad", state="waiting"}', values: 1+0x160}
      - {series: 'tandem_device_info{instance="bad", device="1", driver="cpu"}', values: 1+0x160}
      - {series: 'tandem_device_memory_bytes{instance="bad", device="1"}', values: 100+0x160}
      - {series: 'tandem_device_memory_used_bytes{instance="bad", device="1"}', values: 99+0x160}
      - {series: 'tandem_jobs_ended_total{instance="bad", cause="forbidden_call"}', values: 0+1x160}
      - {series: 'tandem_requests_refused_total{instance="bad", cause="unauthenticated"}', values: 0+600x160}
      - {series: 'tandem_config_last_reload_successful{instance="bad"}', values: 0+0x160}
      - {series: 'tandem_certificate_expiry_timestamp_seconds{instance="bad"}', values: 86400+0x160}
      - {series: 'tandem_journal_free_bytes{instance="bad"}', values: 1000+0x160}
      - {series: 'tandem_draining{instance="bad"}', values: 1+0x160}

      - {series: 'up{job="tandem", instance="busy"}', values: 1+0x160}
      - {series: 'tandem_device_up{instance="busy", device="2"}', values: 1+0x160}
      - {series: 'tandem_device_info{instance="busy", device="2", driver="hip"}', values: 1+0x160}
      - {series: 'tandem_device_memory_bytes{instance="busy", device="2"}', values: 100+0x160}
      - {series: 'tandem_device_memory_used_bytes{instance="busy", device="2"}', values: 100+0x160}
      - {series: 'tandem_jobs{instance="busy", state="running"}', values: 30+0x160}
      - {series: 'tandem_jobs_ended_total{instance="busy", cause="crashed"}', values: 0+5x160}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 13h
        exp_samples:
          - {labels: '{instance="bad"}', value: 13}
