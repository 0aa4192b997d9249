# Add this to Prometheus's configuration, and list every host. See docs/dashboards.md.
rule_files:
  - trailcount.rules.yml

scrape_configs:
  - job_name: trailcount
    scrape_interval: 10s
    honor_timestamps: true
    static_configs:
      - targets: ["web-1:9274", "web-2:9274"]
    metric_relabel_configs:
      # The fleet's points go into one series, whichever host reports them. Repeat
      # this for any other target label that differs between hosts, such as a zone.
      - source_labels: [host]
        regex: fleet
        target_label: instance
        replacement: fleet
