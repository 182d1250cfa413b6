# For `promtool test rules`. With no `up` series SvrOnlineDown is active; job="" leaves it out of a count.
rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: a fall to the limit adds one alert after another, and a restart resolves none
    interval: 1m
    input_series:
      - series: svr_online_alert_level{zone="a", kind="too_cold"}
        values: 0 1 2 3 stale _x10 3 0
    promql_expr_test:
      - {eval_time: 0m, expr: 'count(ALERTS{job=""})', exp_samples: []}
      - {eval_time: 1m, expr: 'count(ALERTS{job=""})', exp_samples: [{value: 1}]}
      - {eval_time: 2m, expr: 'count(ALERTS{job=""})', exp_samples: [{value: 2}]}
      - {eval_time: 3m, expr: 'count(ALERTS{job=""})', exp_samples: [{value: 3}]}
      - {eval_time: 14m, expr: 'count(ALERTS{job=""})', exp_samples: [{value: 3}]}
      - {eval_time: 16m, expr: 'count(ALERTS{job=""})', exp_samples: []}
    alert_rule_test:
      - alertname: GreenhouseLimitPossible
        eval_time: 1m
        exp_alerts:
          - exp_labels: {zone: a, kind: too_cold, severity: info}
            exp_annotations: {summary: a may get too cold.}
      - alertname: GreenhouseLimitForecast
        eval_time: 2m
        exp_alerts:
          - exp_labels: {zone: a, kind: too_cold, severity: warning}
            exp_annotations: {summary: a is about to get too cold. Act now.}
      - alertname: GreenhousePastLimit
        eval_time: 3m
        exp_alerts:
          - exp_labels: {zone: a, kind: too_cold, severity: critical}
            exp_annotations: {summary: a is too cold now.}

  - name: an alert that passes to another thermometer continues, and an acknowledgement lasts until it worsens
    interval: 1m
    input_series:
      - {series: 'svr_online_alert_level{zone="a", kind="too_cold", signal="middle"}', values: 3 0 0}
      - {series: 'svr_online_alert_level{zone="a", kind="too_cold", signal="corner"}', values: 0 3 3}
      - {series: 'svr_online_alert_acknowledged{zone="a", kind="too_cold"}', values: 0 1 0}
    promql_expr_test:
      - eval_time: 2m
        expr: count_over_time(ALERTS{alertname="GreenhousePastLimit"}[5m])
        exp_samples:
          - value: 3
            labels: >-
              {alertname="GreenhousePastLimit", alertstate="firing", severity="critical", zone="a", kind="too_cold"}
    alert_rule_test:
      - {alertname: GreenhouseAlertAcknowledged, eval_time: 0m}
      - alertname: GreenhouseAlertAcknowledged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {zone: a, kind: too_cold, severity: info}
            exp_annotations: {summary: "Somebody is seeing to a: too cold."}
      - {alertname: GreenhouseAlertAcknowledged, eval_time: 2m}

  - name: a fault of the house, of the thermometer and of an input raise distinct alerts
    interval: 1m
    input_series:
      - {series: 'svr_online_alert_level{zone="a", kind="colder_than_expected"}', values: 0 2x70}
      - {series: 'svr_online_alert_level{zone="only a watch", kind="colder_than_expected"}', values: 0 1x70}
      - {series: 'svr_online_alert_level{zone="b", kind="sensor", signal="air"}', values: 0 2x70}
      - {series: 'svr_online_alert_level{zone="c", kind="sensor", signal="sun"}', values: 0 1x70}
    promql_expr_test:
      - {eval_time: 0m, expr: 'count(ALERTS{job=""})', exp_samples: []}
    alert_rule_test:
      - alertname: GreenhouseNotResponding
        eval_time: 1m
        exp_alerts:
          - exp_labels: {zone: a, kind: colder_than_expected, severity: warning}
            exp_annotations: {summary: "a is colder than expected. Check its heater, vents and doors."}
      - alertname: GreenhouseThermometerLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {zone: b, kind: sensor, signal: air, severity: critical}
            exp_annotations: {summary: "b is unguarded: air gives no reading that can be trusted."}
      - {alertname: GreenhouseInputLost, eval_time: 59m}
      - alertname: GreenhouseInputLost
        eval_time: 62m
        exp_alerts:
          - exp_labels: {zone: c, kind: sensor, signal: sun, severity: info}
            exp_annotations: {summary: "c is forecast without sun, whose sensor has failed."}

  - name: a target that fails or vanishes is down, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'up{job="svr-online", instance="fails"}', values: 1 0x10 1}
      - {series: 'up{job="svr-online", instance="vanishes"}', values: 1 stale _x10 1}
      - {series: 'up{job="svr-online", instance="restarts"}', values: 1 1 1 1 1 0 0 0 1x4}
      - {series: 'up{job="other", instance="other"}', values: 0x12}
    alert_rule_test:
      - {alertname: SvrOnlineDown, eval_time: 5m}
      - alertname: SvrOnlineDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: svr-online, instance: fails, severity: critical}
            exp_annotations: {summary: "The service is down at fails, so no frost or heat alert will come."}
          - exp_labels: {job: svr-online, instance: vanishes, severity: critical}
            exp_annotations: {summary: "The service is down at vanishes, so no frost or heat alert will come."}
      - {alertname: SvrOnlineDown, eval_time: 12m}

  - name: no target at all is down
    interval: 1m
    alert_rule_test:
      - alertname: SvrOnlineDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: svr-online, severity: critical}
            exp_annotations: {summary: "The service is down, so no frost or heat alert will come."}

  - name: faults of the daemon
    interval: 1m
    input_series:
      - {series: 'svr_online_mqtt_connected{instance="pi"}', values: 1 0x20}
      - {series: 'svr_online_state_writable{instance="pi"}', values: 1 0x20}
      - {series: 'svr_online_zone_failures_total{zone="a"}', values: 0x5 1x70}
    alert_rule_test:
      - {alertname: SvrOnlineBrokerLost, eval_time: 5m}
      - alertname: SvrOnlineBrokerLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: pi, severity: critical}
            exp_annotations: {summary: "pi cannot reach its broker, or is refused a topic. Its log says why."}
      - {alertname: SvrOnlineStateNotSaved, eval_time: 15m}
      - alertname: SvrOnlineStateNotSaved
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: pi, severity: info}
            exp_annotations: {summary: pi cannot save what it learns. Check its disk.}
      - {alertname: SvrOnlineZoneFailing, eval_time: 5m}
      - alertname: SvrOnlineZoneFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {zone: a, severity: info}
            exp_annotations: {summary: a met an internal error in the last hour. The log has it.}
      - {alertname: SvrOnlineZoneFailing, eval_time: 70m}

  - name: a weak heater, failed notifications and failed weather requests fire only when they persist
    interval: 1m
    input_series:
      - {series: 'svr_online_heater_holds_limit{zone="weak"}', values: 1 0x20}
      - {series: 'svr_online_heater_holds_limit{zone="strong"}', values: 1 0 1x20}
      - {series: 'svr_online_notify_working{instance="pi"}', values: 1 0x20}
      - {series: 'svr_online_weather_working{instance="pi"}', values: 1 0x190}
    alert_rule_test:
      - {alertname: GreenhouseHeaterTooWeak, eval_time: 15m}
      - alertname: GreenhouseHeaterTooWeak
        eval_time: 16m
        exp_alerts:
          - exp_labels: {zone: weak, severity: info}
            exp_annotations: {summary: The heater in weak is too weak to hold the low limit tonight.}
      - {alertname: SvrOnlineMessagesNotDelivered, eval_time: 15m}
      - alertname: SvrOnlineMessagesNotDelivered
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: pi, severity: warning}
            exp_annotations: {summary: pi cannot deliver its messages to the phone. Its log says why.}
      - {alertname: SvrOnlineWeatherLost, eval_time: 180m}
      - alertname: SvrOnlineWeatherLost
        eval_time: 181m
        exp_alerts:
          - exp_labels: {instance: pi, severity: info}
            exp_annotations: {summary: pi has had no new weather forecast for three hours. Its log says why.}

  - name: a zone is stuck when its forecast timestamp is constant, whatever its clock offset
    interval: 1m
    input_series:
      - {series: 'svr_online_forecast_timestamp_seconds{zone="stuck"}', values: 0x130}
      - {series: 'svr_online_forecast_timestamp_seconds{zone="behind"}', values: 0+1x130}
    alert_rule_test:
      - {alertname: SvrOnlineZoneStuck, eval_time: 119m}
      - alertname: SvrOnlineZoneStuck
        eval_time: 121m
        exp_alerts:
          - exp_labels: {zone: stuck, severity: critical}
            exp_annotations: {summary: stuck has shown the same forecast for two hours. Restart the service.}

  - name: only a persistent error ratio fires as worse than no change, and not before a day after the warm-up
    interval: 1h
    input_series:
      - {series: 'svr_online_zone_state{zone="worse", state="warming_up"}', values: 1x3 0x40}
      - {series: 'svr_online_mae_celsius{zone="worse", horizon="60m"}', values: 3 0.5 3 0.5 1.5x40}
      - {series: 'svr_online_no_change_mae_celsius{zone="worse", horizon="60m"}', values: 1x44}
      - {series: 'svr_online_mae_celsius{zone="tied", horizon="60m"}', values: 1.05x20 1.3 0.8 1.05x20}
      - {series: 'svr_online_no_change_mae_celsius{zone="tied", horizon="60m"}', values: 1x44}
      - {series: 'svr_online_mae_celsius{zone="still", horizon="60m"}', values: 0.02x44}
      - {series: 'svr_online_no_change_mae_celsius{zone="still", horizon="60m"}', values: 0.01x44}
    promql_expr_test:
      - eval_time: 26h
        expr: count_over_time(ALERTS{alertname="SvrOnlineWorseThanNoChange"}[26h])
        exp_samples: []
    alert_rule_test:
      - alertname: SvrOnlineWorseThanNoChange
        eval_time: 31h
        exp_alerts:
          - exp_labels: {zone: worse, severity: info}
            exp_annotations:
              summary: worse is forecast worse than by assuming no change. Check its sensors and model settings.

  - name: a humid night is advice only
    interval: 1m
    input_series:
      - series: svr_online_alert_level{zone="a", kind="too_humid"}
        values: 0 1
    promql_expr_test:
      - {eval_time: 0m, expr: 'count(ALERTS{job=""})', exp_samples: []}
      - {eval_time: 1m, expr: 'count(ALERTS{job=""})', exp_samples: [{value: 1}]}
    alert_rule_test:
      - alertname: GreenhouseTooHumid
        eval_time: 1m
        exp_alerts:
          - exp_labels: {zone: a, kind: too_humid, severity: info}
            exp_annotations: {summary: a will be humid for much of the night. Air the house.}
