groups:
  - name: foveate
    rules:
      - alert: FoveateDown
        expr: absent(up{job="foveate"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No Foveate server can be scraped.}
      - alert: FoveateFailing
        expr: |
          sum by (model) (rate(foveate_requests_total{code="INTERNAL"}[5m]))
            / sum by (model) (rate(foveate_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of calls to {{ $labels.model }} fail within the server."}
      - alert: FoveateOverloaded
        expr: |
          sum by (model) (rate(foveate_requests_total{code=~"RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED"}[5m]))
            / sum by (model) (rate(foveate_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of calls to {{ $labels.model }} are refused or expire."}
      - alert: FoveateQueueSlow
        expr: histogram_quantile(0.99, sum by (model, le) (rate(foveate_queue_wait_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Inputs to {{ $labels.model }} wait over 5 s to start."}
      - alert: FoveateBrokenVersion
        expr: max by (model) (foveate_broken_versions) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A new version of {{ $labels.model }} fails to load; the log says why."}
