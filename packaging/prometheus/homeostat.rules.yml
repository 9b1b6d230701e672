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

      - alert: HomeostatRunningOut
        expr: homeostat_time_left_seconds
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.observable }} on {{ $labels.instance }} runs out in {{ $value | humanizeDuration }}"

      # The class is held for 15 minutes, so 20 minutes of it mean that the trouble lasted or came back.
      - alert: HomeostatAnomalous
        expr: max without (cause) (homeostat_host_anomalous) == 1
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is anomalous; `envd status` there gives the likely cause"

      # The class leaves out jobs, which are meant to end. It is held after a service is back, which the value is not.
      - alert: HomeostatServiceDown
        expr: >-
          label_replace(homeostat_anomalous{kind="service", observable=~"svc_up_.+", harmless="false"}
          and ignoring (direction, harmless, kind, unit) homeostat_value == 0, "service", "$1", "observable", "svc_up_(.+)")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} is down on {{ $labels.instance }}"

      - alert: HomeostatFailing
        expr: homeostat_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} is failing on {{ $labels.instance }}; `envd status` there says why"

  # These need a hub's MetricsListen to be scraped, in a job called "homeostat-hub". Without one they are quiet.
  - name: homeostat-fleet
    rules:
      - alert: HomeostatHubDown
        expr: up{job="homeostat-hub"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The hub {{ $labels.instance }} does not answer"

      # A host of two hubs alerts once, and is silent only if neither hears it.
      - alert: HomeostatHostSilent
        expr: min by (host) (homeostat_fleet_host_condition{condition="silent"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has stopped reporting to its hub"

      # Longer than two hourly runs, so that a host has had its chance. A silent host's conditions are old news.
      - alert: HomeostatHostNotConverging
        expr: >-
          min by (host, condition) (homeostat_fleet_host_condition{condition=~"failing|behind"} unless ignoring (condition)
          homeostat_fleet_host_condition{condition="silent"} == 1) == 1
        for: 2h30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} is still {{ $labels.condition }}; `envagent fleet` on its hub says why"

      # A host that never ran envd has no sample. The wait is longer than an hourly run, since one report may
      # fall in a restart.
      - alert: HomeostatHostDaemonStopped
        expr: >-
          max by (host) (homeostat_fleet_host_daemon_fresh and homeostat_fleet_host_daemon_sampled_timestamp_seconds > 0
          unless ignoring (condition) homeostat_fleet_host_condition{condition="silent"} == 1) == 0
        for: 1h30m
        labels: {severity: warning}
        annotations:
          summary: "envd has stopped on {{ $labels.host }}, which can report no anomaly"

      - alert: HomeostatRolloutHalted
        expr: homeostat_fleet_rollout{state="halted"} == 1
        labels: {severity: warning}
        annotations:
          summary: "The rollout on {{ $labels.instance }} has halted; `envagent fleet rollout` there says why"

      # The state lasts until the next rollout, so the alert ends by itself after an hour.
      - alert: HomeostatRolledBack
        expr: homeostat_fleet_rollout{state="rolled_back"} == 1 and changes(homeostat_fleet_rollout[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The rollout on {{ $labels.instance }} went back; `envagent fleet rollout` there lists what that does not undo"
