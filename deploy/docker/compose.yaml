# The daemon, with Prometheus and Grafana:  GRAFANA_PASSWORD=... docker compose up -d
# With AMD GPUs, add -f compose.yaml -f compose.amd.yaml.
name: tandem

services:
  tandemd:
    image: tandem
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    command: [--listen, "0.0.0.0:7070", --metrics, "0.0.0.0:9464"]
    ports: ["7070:7070"]
    volumes:
      - state:/var/lib/tandem
      # The folder rather than the file, so that a reload sees what an editor has saved.
      - ../systemd:/etc/tandem:ro
      # For users of the host: the socket, and their names and groups.
      - /run/tandem:/run/tandem
      - /etc/passwd:/etc/passwd:ro
      - /etc/group:/etc/group:ro
    cap_drop: [ALL]
    cap_add: [CHOWN, DAC_OVERRIDE, KILL, SETGID, SETUID]
    security_opt:
      - no-new-privileges:true
      # Docker's defaults forbid what workers are confined with: new namespaces, mounts in them, a /proc of their own
      # and cgroups. Workers get a stricter system-call filter from the daemon. The last option needs Docker 28.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
      - writable-cgroups=true
    cgroup: private
    read_only: true
    # Above drain_seconds.
    stop_grace_period: 90s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin of Grafana}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tandem.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/tandem.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/tandem.yml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/tandem.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  state:
  prometheus:
  grafana:
