# Alert rules, for Grafana's provisioning/alerting folder. Replace the data source's
# UID "influxdb", and the prefix 'web' in the rule for no data. See docs/dashboards.md.
#
# Points are stamped the agents' delay before the present, which is at most an hour. So the
# rules that take the last point look back 62m. Only the first rule has to be told the delay.
apiVersion: 1
groups:
  - orgId: 1
    name: trailcount
    folder: trailcount
    interval: 30s
    rules:
      # The query looks back 2m, which bridges a change of reporter, so a host must be away
      # for 3m to outlast "for". It does not group by reason, since a new one would start "for" again.
      # If delay is over a minute, add it to that 2m, as in now() - 2m - 90s.
      - uid: trailcount-missing
        title: A host is missing
        labels: {severity: page}
        annotations:
          summary: >-
            {{ $labels.name }} is missing from the totals of {{ $labels.prefix }}. trailcount show says why.
            If it is gone for good, run trailcount retire {{ $labels.name }}.
        for: 5m
        noDataState: OK
        execErrState: Error
        condition: C
        data:
          - refId: A
            datasourceUid: influxdb
            relativeTimeRange: {from: 120, to: 0}
            model:
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT count("lag") FROM "trailcount_missing"
                WHERE "origin" = 'log' AND "window" = '1m' AND "reason" != 'unsupported' AND "reason" != 'lost'
                AND time > now() - 2m GROUP BY "prefix", "name"
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: gt, params: [0]}}]}

      # Health points are stamped at the present, whatever the delay. Those of release 0.2.0 do
      # not have fleet_totals, so it is taken to report while it has the duty and a server.
      - uid: trailcount-no-data
        title: No fleet totals
        labels: {severity: page}
        annotations:
          summary: >-
            No agent reports, or no memcached server answers.
        for: 1m
        noDataState: Alerting
        execErrState: Error
        condition: C
        data:
          - refId: A
            datasourceUid: influxdb
            relativeTimeRange: {from: 120, to: 0}
            model:
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT count("reporter") FROM (
                SELECT max("fleet_totals") AS "totals", count("fleet_totals") AS "known",
                max("reporter") AS "reporter", max("servers_up") AS "servers"
                FROM "trailcount_health" WHERE "prefix" = 'web' AND time > now() - 2m GROUP BY "host" fill(0)
                ) WHERE "totals" > 0 OR ("known" = 0 AND "reporter" = 1 AND "servers" > 0)
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: lt, params: [1]}}]}

      # It takes at least 100 requests in the minute.
      - uid: trailcount-5xx
        title: Over 5% of requests fail
        labels: {severity: page}
        annotations:
          summary: >-
            Over 5% of the responses of {{ $labels.prefix }} have a 5xx status. trailcount show says where.
        for: 2m
        noDataState: OK
        execErrState: Error
        condition: C
        data:
          - refId: A
            datasourceUid: influxdb
            relativeTimeRange: {from: 3720, to: 0}
            model:
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT last("failed") / last("requests") FROM (
                SELECT last("sum_5xx") AS "failed", last("sum") AS "requests" FROM "trailcount"
                WHERE "counter" = 'requests' AND "window" = '1m' AND time > now() - 62m GROUP BY "prefix", "origin"
                ) WHERE "requests" >= 100 GROUP BY "prefix", "origin"
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: gt, params: [0.05]}}]}

      # It takes at least 100 requests in the minute. A host with other thresholds adds to count
      # and not to within_300ms, so while any host is missing, the 99th percentile must agree.
      - uid: trailcount-latency
        title: Over 1% of requests take over 300 ms
        labels: {severity: page}
        annotations:
          summary: >-
            Over 1% of the requests of {{ $labels.prefix }} take over 300 ms. trailcount show says where.
        for: 5m
        noDataState: OK
        execErrState: Error
        condition: C
        data:
          - refId: A
            datasourceUid: influxdb
            relativeTimeRange: {from: 3720, to: 0}
            model:
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT (last("requests") - last("fast")) / last("requests") FROM (
                SELECT last("within_300ms") AS "fast", "count" AS "requests", "p99_ms" AS "p99", "missing"
                FROM "trailcount_latency"
                WHERE "counter" = 'requests' AND "window" = '1m' AND time > now() - 62m GROUP BY "prefix", "origin"
                ) WHERE "requests" >= 100 AND ("missing" = 0 OR "p99" > 300) GROUP BY "prefix", "origin"
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: gt, params: [0.01]}}]}

      # This is no reason to wake anyone, and Grafana sends every alert to the default contact
      # point. Give severity=warning a notification policy of its own, then remove isPaused.
      - uid: trailcount-incomplete
        title: Totals are incomplete
        isPaused: true
        labels: {severity: warning}
        annotations:
          summary: >-
            The totals of {{ $labels.counter }} in {{ $labels.prefix }} may be wrong. trailcount show says why.
        for: 15m
        noDataState: OK
        execErrState: Error
        condition: C
        data:
          - refId: A
            datasourceUid: influxdb
            relativeTimeRange: {from: 3720, to: 0}
            model:
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT last("missing") FROM "trailcount"
                WHERE "window" = '1m' AND time > now() - 62m GROUP BY "prefix", "origin", "counter"
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: gt, params: [0]}}]}
