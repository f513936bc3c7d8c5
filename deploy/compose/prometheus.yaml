global:
  scrape_interval: 5s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: foveate
    static_configs:
      - targets: ["foveate:9090"]
