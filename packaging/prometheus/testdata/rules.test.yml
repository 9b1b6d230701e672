rule_files: [../homeostat.rules.yml]
evaluation_interval: 1m
tests:
  # A restart is not silence.
  - interval: 1m
    input_series:
      - {series: 'up{job="homeostat", instance="dead"}', values: "1 1 0x20"}
      - {series: 'up{job="homeostat", instance="restarted"}', values: "1 1 0 0 1x18"}
      - {series: 'up{job="node", instance="other"}', values: "0x22"}
    alert_rule_test:
      - {eval_time: 3m, alertname: HomeostatSilent}
      - {eval_time: 15m, alertname: HomeostatNotScraped}
      - eval_time: 8m
        alertname: HomeostatSilent
        exp_alerts:
          - exp_labels: {severity: critical, job: homeostat, instance: dead}
            exp_annotations: {summary: "envd on dead does not answer"}

  # A job under another name would leave the rule above blind.
  - interval: 1m
    input_series:
      - {series: 'up{job="envd", instance="a"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 11m
        alertname: HomeostatNotScraped
        exp_alerts:
          - exp_labels: {severity: critical, job: homeostat}
            exp_annotations: {summary: "Prometheus has no target in the job homeostat"}

  # Age counts against each daemon's own interval.
  - interval: 1m
    input_series:
      - {series: 'homeostat_sample_age_seconds{instance="stuck"}', values: "0+60x10"}
      - {series: 'homeostat_sample_interval_seconds{instance="stuck"}', values: "60x10"}
      - {series: 'homeostat_sample_age_seconds{instance="hourly"}', values: "0+60x10"}
      - {series: 'homeostat_sample_interval_seconds{instance="hourly"}', values: "3600x10"}
    alert_rule_test:
      - eval_time: 7m
        alertname: HomeostatNotSampling
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: "envd on stuck answers, but has stopped sampling"}

  # A limit alerts at once; a fault, once it has lasted.
  - interval: 1m
    input_series:
      - {series: 'homeostat_past_limit{instance="a", observable="diskfree", direction="low"}', values: "1 1 stale"}
      - {series: 'homeostat_failing{instance="a", source="history"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 0m
        alertname: HomeostatPastLimit
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, observable: diskfree, direction: low}
            exp_annotations: {summary: "diskfree on a is past its low limit"}
      - {eval_time: 3m, alertname: HomeostatPastLimit}
      - {eval_time: 10m, alertname: HomeostatFailing}
      - eval_time: 16m
        alertname: HomeostatFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: history}
            exp_annotations: {summary: "history is failing on a; `envd status` there says why"}

  # A host gets one alert though its cause changes, and none for one held sample.
  - interval: 1m
    input_series:
      - {series: 'homeostat_host_anomalous{instance="busy", cause="cpu"}', values: "1x9 stale"}
      - {series: 'homeostat_host_anomalous{instance="busy", cause="www_in"}', values: "_x10 1x20"}
      - {series: 'homeostat_host_anomalous{instance="blip", cause="cpu"}', values: "1x15 stale"}
      - {series: 'homeostat_host_anomalous{instance="calm"}', values: "0x30"}
    alert_rule_test:
      - {eval_time: 15m, alertname: HomeostatAnomalous}
      - eval_time: 21m
        alertname: HomeostatAnomalous
        exp_alerts:
          - exp_labels: {severity: warning, instance: busy}
            exp_annotations: {summary: "busy is anomalous; `envd status` there gives the likely cause"}

  # "web" came back while its class was held, and "backup" is a job.
  - interval: 1m
    input_series:
      - {series: 'homeostat_anomalous{instance="a", observable="svc_up_shop", direction="low", harmless="false", kind="service"}', values: "1x10"}
      - {series: 'homeostat_value{instance="a", observable="svc_up_shop", unit="count"}', values: "0x10"}
      - {series: 'homeostat_anomalous{instance="a", observable="svc_up_web", direction="low", harmless="false", kind="service"}', values: "1x10"}
      - {series: 'homeostat_value{instance="a", observable="svc_up_web", unit="count"}', values: "0 0 1x8"}
      - {series: 'homeostat_anomalous{instance="a", observable="svc_up_backup", direction="low", harmless="true", kind="service"}', values: "1x10"}
      - {series: 'homeostat_value{instance="a", observable="svc_up_backup", unit="count"}', values: "0x10"}
      - {series: 'homeostat_time_left_seconds{instance="a", observable="diskfree"}', values: "7200 stale"}
    alert_rule_test:
      - {eval_time: 3m, alertname: HomeostatServiceDown}
      - eval_time: 6m
        alertname: HomeostatServiceDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: shop, observable: svc_up_shop, direction: low, harmless: "false", kind: service}
            exp_annotations: {summary: "shop is down on a"}
      - eval_time: 0m
        alertname: HomeostatRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, observable: diskfree}
            exp_annotations: {summary: "diskfree on a runs out in 2h 0m 0s"}
      - {eval_time: 2m, alertname: HomeostatRunningOut}

  # "moved" still reports to its other hub, where it is current. "dead" was behind when it fell silent.
  - interval: 1m
    input_series:
      - {series: 'up{job="homeostat-hub", instance="a"}', values: "1x200"}
      - {series: 'up{job="homeostat-hub", instance="c"}', values: "0x200"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="dead", condition="silent"}', values: "1x200"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="dead", condition="behind"}', values: "1x200"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="moved", condition="silent"}', values: "1x200"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="moved", condition="behind"}', values: "1x200"}
      - {series: 'homeostat_fleet_host_condition{instance="b", host="moved", condition="silent"}', values: "0x200"}
      - {series: 'homeostat_fleet_host_condition{instance="b", host="moved", condition="behind"}', values: "0x200"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="stuck", condition="silent"}', values: "0x200"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="stuck", condition="failing"}', values: "1x200"}
      - {series: 'homeostat_fleet_rollout{instance="a", state="halted"}', values: "0 1x9 0x190"}
      - {series: 'homeostat_fleet_rollout{instance="a", state="rolled_back"}', values: "0x10 1x190"}
    alert_rule_test:
      - eval_time: 6m
        alertname: HomeostatHubDown
        exp_alerts:
          - exp_labels: {severity: critical, job: homeostat-hub, instance: c}
            exp_annotations: {summary: "The hub c does not answer"}
      - eval_time: 16m
        alertname: HomeostatHostSilent
        exp_alerts:
          - exp_labels: {severity: warning, host: dead}
            exp_annotations: {summary: "dead has stopped reporting to its hub"}
      - {eval_time: 2h, alertname: HomeostatHostNotConverging}
      - eval_time: 3h
        alertname: HomeostatHostNotConverging
        exp_alerts:
          - exp_labels: {severity: warning, host: stuck, condition: failing}
            exp_annotations: {summary: "stuck is still failing; `envagent fleet` on its hub says why"}
      - eval_time: 2m
        alertname: HomeostatRolloutHalted
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: halted}
            exp_annotations: {summary: "The rollout on a has halted; `envagent fleet rollout` there says why"}
      - eval_time: 20m
        alertname: HomeostatRolledBack
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: rolled_back}
            exp_annotations: {summary: "The rollout on a went back; `envagent fleet rollout` there lists what that does not undo"}
      - {eval_time: 20m, alertname: HomeostatRolloutHalted}
      - {eval_time: 2h, alertname: HomeostatRolledBack}

  # "bare" never ran envd, "blip" reported once during a restart, and "gone" is silent.
  - interval: 1m
    input_series:
      - {series: 'homeostat_fleet_host_daemon_fresh{instance="a", host="dead"}', values: "0x120"}
      - {series: 'homeostat_fleet_host_daemon_sampled_timestamp_seconds{instance="a", host="dead"}', values: "9x120"}
      - {series: 'homeostat_fleet_host_daemon_fresh{instance="a", host="bare"}', values: "0x120"}
      - {series: 'homeostat_fleet_host_daemon_sampled_timestamp_seconds{instance="a", host="bare"}', values: "0x120"}
      - {series: 'homeostat_fleet_host_daemon_fresh{instance="a", host="blip"}', values: "0x60 1x60"}
      - {series: 'homeostat_fleet_host_daemon_sampled_timestamp_seconds{instance="a", host="blip"}', values: "9x120"}
      - {series: 'homeostat_fleet_host_daemon_fresh{instance="a", host="gone"}', values: "0x120"}
      - {series: 'homeostat_fleet_host_daemon_sampled_timestamp_seconds{instance="a", host="gone"}', values: "9x120"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="dead", condition="silent"}', values: "0x120"}
      - {series: 'homeostat_fleet_host_condition{instance="a", host="gone", condition="silent"}', values: "1x120"}
    alert_rule_test:
      - {eval_time: 1h, alertname: HomeostatHostDaemonStopped}
      - eval_time: 100m
        alertname: HomeostatHostDaemonStopped
        exp_alerts:
          - exp_labels: {severity: warning, host: dead}
            exp_annotations: {summary: "envd has stopped on dead, which can report no anomaly"}
