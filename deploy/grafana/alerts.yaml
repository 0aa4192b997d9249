# Alert rules, for Grafana's provisioning/alerting folder. Replace the data source's
# UID "influxdb", and the prefix 'web' in the rule for no data.
apiVersion: 1
groups:
  - orgId: 1
    name: trailcount
    folder: trailcount
    interval: 30s
    rules:
      - uid: trailcount-missing
        title: Hosts are missing from the totals
        annotations:
          summary: The totals may be low. trailcount show names the hosts.
        for: 2m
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
                SELECT last("missing") FROM "trailcount"
                WHERE "window" = '1h' AND time > now() - 2m GROUP BY "prefix", "origin", "counter"
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: gt, params: [0]}}]}
      - uid: trailcount-no-data
        title: No fleet totals
        annotations:
          summary: No agent reports, or no memcached server answers.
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
                SELECT count("sum") FROM "trailcount"
                WHERE "prefix" = 'web' AND time > now() - 2m
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: lt, params: [1]}}]}
      - uid: trailcount-5xx
        title: Over 5% of requests fail
        annotations:
          summary: The share of the fleet's responses in the last minute with a 5xx status is high.
        for: 2m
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
                SELECT last("sum_5xx") / last("sum") FROM "trailcount"
                WHERE "counter" = 'requests' AND "window" = '1m' AND time > now() - 2m GROUP BY "prefix", "origin"
          - refId: B
            datasourceUid: __expr__
            model: {type: reduce, expression: A, reducer: last}
          - refId: C
            datasourceUid: __expr__
            model: {type: threshold, expression: B, conditions: [{evaluator: {type: gt, params: [0.05]}}]}
