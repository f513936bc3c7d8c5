# The bundles in ../models, with Prometheus and Grafana. Each port is open to this machine only.
name: foveate
services:
  foveate:
    build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["${MODELS:-../models}:/models:ro"]
    read_only: true
    stop_grace_period: 30s
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/foveate/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./compose/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./compose/dashboards.yaml:/etc/grafana/provisioning/dashboards/foveate.yaml:ro
      - ./helm/foveate/files/dashboard.json:/dashboards/foveate.json:ro
