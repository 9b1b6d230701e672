# Alerts for hosts that run envd. They expect the scrape job to be called "homeostat".
groups:
  - name: homeostat
    rules:
      - alert: HomeostatSilent
        expr: up{job="homeostat"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "envd on {{ $labels.instance }} does not answer"

      - alert: HomeostatNotScraped
        expr: absent(up{job="homeostat"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus has no target in the job homeostat"

      # The daemon measures the age itself, so a host's wrong clock does not matter.
      - alert: HomeostatNotSampling
        expr: homeostat_sample_age_seconds > clamp_min(3 * homeostat_sample_interval_seconds, 10)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "envd on {{ $labels.instance }} answers, but has stopped sampling"

      - alert: HomeostatPastLimit
        expr: homeostat_past_limit == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.observable }} on {{ $labels.instance }} is past its {{ $labels.direction }} limit"

      # One alert for a host, however many observables moved. The class is held for 15 minutes after
      # a single odd sample, so 20 minutes of it mean that the trouble lasted or came back.
      - alert: HomeostatAnomalous
        expr: count without (observable, direction, harmless) (homeostat_anomalous{harmless="false"})
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is anomalous in {{ $value }} of its observables; `envd show` there says why"

      - alert: HomeostatFailing
        expr: homeostat_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} is failing on {{ $labels.instance }}; `envd status` there says why"
