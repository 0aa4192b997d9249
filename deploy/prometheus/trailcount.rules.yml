# Replace the prefix "web" in TrailcountNoData. See docs/dashboards.md.
#
# A sample with a timestamp of its own answers queries for five minutes after its series has
# ended, so the rules take a series to be current for only 2m, which still bridges a change of
# reporter. Samples are stamped the agents' delay before the present, which is at most an hour.
# So the rules look back 62m for a sample, and then ask whether its series is current.
groups:
  - name: trailcount
    interval: 15s
    rules:
      - record: fleet:trailcount_stale_before:seconds
        expr: time() - 120 - max by (prefix) (last_over_time(trailcount_health_delay_seconds[2m]))

      - record: fleet:trailcount_sum:last
        expr: |
          max by (prefix, origin, counter, window) (
            last_over_time(trailcount_sum[2m])
            or last_over_time(trailcount_sum[62m]) and (
              max_over_time(timestamp(trailcount_sum)[62m:15s])
              > on (prefix) group_left fleet:trailcount_stale_before:seconds
            )
          )

      - record: fleet:trailcount_missing:last
        expr: |
          max by (prefix, origin, counter, window) (last_over_time(trailcount_missing[62m]))
          and fleet:trailcount_sum:last

      - record: fleet:trailcount_5xx:ratio
        expr: |
          max by (prefix, origin, counter, window) (last_over_time(trailcount_sum_5xx{counter="requests"}[62m]))
          / (fleet:trailcount_sum:last > 0)

      - record: fleet:trailcount_within_300ms:last
        expr: |
          max by (prefix, origin, counter, window) (
            last_over_time(trailcount_latency_within_300ms[2m])
            or last_over_time(trailcount_latency_within_300ms[62m]) and (
              max_over_time(timestamp(trailcount_latency_within_300ms)[62m:15s])
              > on (prefix) group_left fleet:trailcount_stale_before:seconds
            )
          )

      - record: fleet:trailcount_over_300ms:ratio
        expr: |
          (max by (prefix, origin, counter, window) (last_over_time(trailcount_latency_count[62m])) - fleet:trailcount_within_300ms:last)
          / max by (prefix, origin, counter, window) (last_over_time(trailcount_latency_count[62m]) > 0)

      - record: fleet:trailcount_distinct:last
        expr: |
          max by (prefix, by, window) (
            last_over_time(trailcount_distinct_count[2m])
            or last_over_time(trailcount_distinct_count[62m]) and (
              max_over_time(timestamp(trailcount_distinct_count)[62m:15s])
              > on (prefix) group_left fleet:trailcount_stale_before:seconds
            )
          )

      # A host has no percentile while it has had no request in the window.
      - record: host:trailcount_latency_p99_ms:last
        expr: |
          max by (prefix, host, window) (
            (
              last_over_time(trailcount_host_latency_p99_ms[2m])
              or last_over_time(trailcount_host_latency_p99_ms[62m]) and (
                max_over_time(timestamp(trailcount_host_latency_p99_ms)[62m:15s])
                > on (prefix) group_left fleet:trailcount_stale_before:seconds
              )
            )
            and last_over_time(trailcount_host_latency_count[62m]) > 0
          )

      # A host must be away for 3m to outlast "for". The reason is left out of the
      # labels, since a new one would start "for" again.
      - alert: TrailcountHostMissing
        expr: |
          max by (prefix, name) (
            last_over_time(trailcount_missing_lag{origin="log", window="1m", reason!~"unsupported|lost"}[2m])
            or last_over_time(trailcount_missing_lag{origin="log", window="1m", reason!~"unsupported|lost"}[62m]) and (
              max_over_time(timestamp(trailcount_missing_lag{origin="log", window="1m", reason!~"unsupported|lost"})[62m:15s])
              > on (prefix) group_left fleet:trailcount_stale_before:seconds
            )
          )
        for: 5m
        labels: {severity: page}
        annotations:
          summary: >-
            {{ $labels.name }} is missing from the totals of {{ $labels.prefix }}. trailcount show says why.
            If it is gone for good, run trailcount retire {{ $labels.name }}.

      # Health points are stamped at the present, whatever the delay.
      - alert: TrailcountNoData
        expr: |
          absent_over_time(trailcount_sum{prefix="web"}[2m])
          unless on (prefix) max_over_time(trailcount_health_fleet_totals[2m]) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No agent reports, or no memcached server answers.

      - alert: TrailcountErrors
        expr: fleet:trailcount_5xx:ratio{window="1m"} > 0.05 and fleet:trailcount_sum:last >= 100
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Over 5% of the responses of {{ $labels.prefix }} have a 5xx status. trailcount show says where.

      # A host with other thresholds adds to count and not to within_300ms, so while any
      # host is missing, the 99th percentile must agree.
      - alert: TrailcountSlow
        expr: |
          fleet:trailcount_over_300ms:ratio{counter="requests", window="1m"} > 0.01
          and on (prefix, origin, counter, window) (
            last_over_time(trailcount_latency_count[62m]) >= 100
            and (last_over_time(trailcount_latency_missing[62m]) == 0 or last_over_time(trailcount_latency_p99_ms[62m]) > 300)
          )
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of the requests of {{ $labels.prefix }} take over 300 ms. trailcount show says where.

      - alert: TrailcountIncomplete
        expr: fleet:trailcount_missing:last{window="1m"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The totals of {{ $labels.counter }} in {{ $labels.prefix }} may be wrong. trailcount show says why.
