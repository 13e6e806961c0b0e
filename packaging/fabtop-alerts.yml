# Example Prometheus alerts. fabtop's own rules give the verdicts; these pass them on.
# A finding's id is left out, because it changes from one run of fabtop to the next.
groups:
  - name: fabtop
    rules:
      - alert: FabtopCritical
        expr: max without (id) (fabtop_finding_open{severity="critical", acknowledged="false"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.where }}"

      - alert: FabtopWarning
        expr: max without (id) (fabtop_finding_open{severity="warning", acknowledged="false"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.where }}"

      - alert: FabtopSourceDown
        expr: fabtop_source_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "fabtop's {{ $labels.source }} source does not work in full; run fabtop doctor"

      # node_exporter keeps serving the last file after the recorder has stopped.
      - alert: FabtopRecorderStopped
        expr: time() - fabtop_sample_timestamp_seconds > 300 or absent(fabtop_sample_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "fabtop has taken no sample for five minutes, so its other metrics are out of date"
