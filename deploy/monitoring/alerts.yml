# Alerts for daemons that are scraped under the job name "tandem".
groups:
  - name: tandem
    rules:
      - alert: TandemDown
        expr: up{job="tandem"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The daemon on {{ $labels.instance }} does not answer."

      - alert: TandemDeviceOutOfService
        expr: tandem_device_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Device {{ $labels.device }} on {{ $labels.instance }} is out of service; `tandem node status` says why."

      - alert: TandemGpuKeepsFailing
        expr: increase(tandem_gpu_failures_total[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Device {{ $labels.device }} on {{ $labels.instance }} has left service several times in an hour."

      - alert: TandemDeviceHot
        expr: tandem_device_temperature_celsius > 90
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Device {{ $labels.device }} on {{ $labels.instance }} is at {{ $value }} C."

      - alert: TandemUnconfined
        expr: tandem_workers_confined * tandem_limits_enforced == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Workers on {{ $labels.instance }} lack namespaces or cgroups; the start of the log says why."

      - alert: TandemDiskNearlyFull
        expr: tandem_journal_free_bytes < 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The journal's disk on {{ $labels.instance }} has less than 1 GiB free, so detached jobs may be refused."

      - alert: TandemJobsWaiting
        expr: tandem_jobs{state="waiting"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Jobs have been waiting on {{ $labels.instance }} for an hour; `tandem jobs` says why."

      - alert: TandemMemoryNearlyFull
        expr: >-
          tandem_device_memory_used_bytes / tandem_device_memory_bytes > 0.95
          and on (instance, device) tandem_device_info{driver="cpu"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs have allocated nearly all the memory of {{ $labels.instance }}."

      - alert: TandemForbiddenCall
        expr: increase(tandem_jobs_ended_total{cause="forbidden_call"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} made a forbidden system call; the audit lines name its user."

      - alert: TandemManyWrongCredentials
        expr: rate(tandem_requests_refused_total{cause="unauthenticated"}[10m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing more than one credential a second."

      - alert: TandemReloadFailed
        expr: tandem_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The config on {{ $labels.instance }} was not reloaded; `tandem node reload` says why."

      - alert: TandemCertificateExpiring
        expr: tandem_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The site's certificate on {{ $labels.instance }} has less than two weeks left."

      - alert: TandemLeftDraining
        expr: tandem_draining == 1
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has refused new jobs for 12 hours; `tandem node resume` ends that."
