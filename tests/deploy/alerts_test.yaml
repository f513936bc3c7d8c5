rule_files: [../../deploy/helm/foveate/files/alerts.yaml]
tests:
  - name: a healthy server, with one replica down
    interval: 1m
    input_series:
      - {series: 'up{job="foveate", instance="a"}', values: 1+0x30}
      - {series: 'up{job="foveate", instance="b"}', values: 0+0x30}
      - {series: 'foveate_requests_total{model="m", code="OK"}', values: 0+1000x30}
      - {series: 'foveate_requests_total{model="m", code="INTERNAL"}', values: 0+1x30}
      - {series: 'foveate_requests_total{model="m", code="INVALID_ARGUMENT"}', values: 0+500x30}
      - {series: 'foveate_queue_wait_seconds_bucket{model="m", le="1.0"}', values: 0+100x30}
      - {series: 'foveate_queue_wait_seconds_bucket{model="m", le="+Inf"}', values: 0+100x30}
      - {series: 'foveate_broken_versions{model="m"}', values: 0+0x26 1 1 1 1}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 29m, exp_samples: []}
  - name: everything wrong
    interval: 1m
    input_series:
      - {series: 'up{job="foveate"}', values: 0+0x30}
      - {series: 'foveate_requests_total{model="m", code="OK"}', values: 0+100x30}
      - {series: 'foveate_requests_total{model="m", code="INTERNAL"}', values: 0+5x30}
      - {series: 'foveate_requests_total{model="m", code="RESOURCE_EXHAUSTED"}', values: 0+20x30}
      - {series: 'foveate_queue_wait_seconds_bucket{model="m", le="5.0"}', values: 0+50x30}
      - {series: 'foveate_queue_wait_seconds_bucket{model="m", le="10.0"}', values: 0+100x30}
      - {series: 'foveate_queue_wait_seconds_bucket{model="m", le="+Inf"}', values: 0+100x30}
      - {series: 'foveate_broken_versions{model="m"}', values: 1+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FoveateDown"}', value: 1}
          - {labels: '{alertname="FoveateFailing"}', value: 1}
          - {labels: '{alertname="FoveateOverloaded"}', value: 1}
          - {labels: '{alertname="FoveateQueueSlow"}', value: 1}
          - {labels: '{alertname="FoveateBrokenVersion"}', value: 1}
