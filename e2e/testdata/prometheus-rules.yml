# The alerts' timing, for promtool test rules. Series end with no staleness marker, as those with timestamps do.
rule_files: [../../deploy/prometheus/trailcount.rules.yml]
evaluation_interval: 15s
tests:
  - name: a death pages through a change of reason and a minute with no reporter, until it is retired
    interval: 15s
    input_series:
      - {series: 'trailcount_missing_lag{prefix="web", origin="log", window="1m", name="dead", reason="unreadable"}', values: 1x8}
      - {series: 'trailcount_missing_lag{prefix="web", origin="log", window="1m", name="dead", reason="silent"}', values: _x12 1x108}
      - {series: 'trailcount_missing_lag{prefix="web", origin="log", window="1m", name="rebooted", reason="stopped"}', values: 1x11}
      - {series: 'trailcount_missing_lag{prefix="web", origin="log", window="1m", name="old", reason="unsupported"}', values: 1x200}
      - {series: 'trailcount_missing_lag{prefix="web", origin="log", window="1m", name="evicted", reason="lost"}', values: 1x200}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TrailcountHostMissing", alertstate="firing", name!="dead"}[1h])
        eval_time: 50m
    alert_rule_test:
      - {alertname: TrailcountHostMissing, eval_time: 4m45s}
      - alertname: TrailcountHostMissing
        eval_time: 5m
        exp_alerts: &dead
          - exp_labels: {severity: page, prefix: web, name: dead}
            exp_annotations:
              summary: dead is missing from the totals of web. trailcount show says why. If it is gone for good, run trailcount retire dead.
      - {alertname: TrailcountHostMissing, eval_time: 30m, exp_alerts: *dead}
      - {alertname: TrailcountHostMissing, eval_time: 32m30s}

  - name: errors page with enough traffic, incomplete totals warn, and no data pages
    interval: 15s
    input_series:
      - {series: 'trailcount_sum{prefix="web", origin="log", counter="requests", window="1m"}', values: 100x80}
      - {series: 'trailcount_sum_5xx{prefix="web", origin="log", counter="requests", window="1m"}', values: 5x19 6x60}
      - {series: 'trailcount_missing{prefix="web", origin="log", counter="requests", window="1m"}', values: 0x3 1x76}
      - {series: 'trailcount_sum{prefix="idle", origin="log", counter="requests", window="1m"}', values: 99x80}
      - {series: 'trailcount_sum_5xx{prefix="idle", origin="log", counter="requests", window="1m"}', values: 99x80}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, prefix, severity) (ALERTS{alertstate="firing"})', eval_time: 6m45s}
      - expr: *firing
        eval_time: 7m
        exp_samples: [&errors {labels: '{alertname="TrailcountErrors", prefix="web", severity="page"}', value: 1}]
      - expr: *firing
        eval_time: 16m
        exp_samples: [*errors, {labels: '{alertname="TrailcountIncomplete", prefix="web", severity="warning"}', value: 1}]
      - expr: *firing
        eval_time: 23m30s
        exp_samples: [{labels: '{alertname="TrailcountNoData", prefix="web", severity="page"}', value: 1}]

  - name: slow requests page, but not few of them, nor a host with other thresholds
    interval: 15s
    input_series:
      - {series: 'trailcount_latency_count{prefix="slow", counter="requests", window="1m"}', values: 100x40}
      - {series: 'trailcount_latency_within_300ms{prefix="slow", counter="requests", window="1m"}', values: 99x7 98x32}
      - {series: 'trailcount_latency_missing{prefix="slow", counter="requests", window="1m"}', values: 0x40}
      - {series: 'trailcount_latency_count{prefix="idle", counter="requests", window="1m"}', values: 99x40}
      - {series: 'trailcount_latency_within_300ms{prefix="idle", counter="requests", window="1m"}', values: 0x40}
      - {series: 'trailcount_latency_missing{prefix="idle", counter="requests", window="1m"}', values: 0x40}
      - {series: 'trailcount_latency_count{prefix="mixed", counter="requests", window="1m"}', values: 200x40}
      - {series: 'trailcount_latency_within_300ms{prefix="mixed", counter="requests", window="1m"}', values: 100x40}
      - {series: 'trailcount_latency_missing{prefix="mixed", counter="requests", window="1m"}', values: 1x40}
      - {series: 'trailcount_latency_p99_ms{prefix="mixed", counter="requests", window="1m"}', values: 10x15 500x24}
    promql_expr_test:
      - {expr: &slow 'count by (prefix) (ALERTS{alertname="TrailcountSlow", alertstate="firing"})', eval_time: 6m45s}
      - {expr: *slow, eval_time: 7m, exp_samples: [{labels: '{prefix="slow"}', value: 1}]}
      - {expr: *slow, eval_time: 9m, exp_samples: [{labels: '{prefix="slow"}', value: 1}, {labels: '{prefix="mixed"}', value: 1}]}

  - name: a host of a fleet with a delay of 10m pages and clears as much later, and no data does not page
    interval: 15s
    input_series:
      # A rule cannot be kept from seeing a sample before it has arrived, so only the ends are 10m late here.
      - {series: 'trailcount_health_delay_seconds{prefix="web", host="a"}', values: 600x200}
      - {series: 'trailcount_health_fleet_totals{prefix="web", host="a"}', values: 4x120 0x80}
      - {series: 'trailcount_missing_lag{prefix="web", origin="log", window="1m", name="dead", reason="silent"}', values: 1x40}
    promql_expr_test:
      - expr: &paging count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 21m30s
        exp_samples: [{labels: '{alertname="TrailcountHostMissing"}', value: 1}]
      - {expr: *paging, eval_time: 22m30s}
      - expr: *paging
        eval_time: 33m30s
        exp_samples: [{labels: '{alertname="TrailcountNoData"}', value: 1}]
