# `critical` and `warning` mean "act now", and should wake somebody. `info` can wait for the morning.
groups:
  # The service's own alerts, passed on. `last_over_time` keeps one from resolving during a restart,
  # and `>=` keeps a milder one from resolving because things have got worse. A limit's alert stays the
  # same one when another thermometer becomes the nearest to the limit.
  - name: greenhouse
    rules:
      - alert: GreenhousePastLimit
        expr: max without (signal) (last_over_time(svr_online_alert_level{kind=~"too_cold|too_hot"}[1h])) >= 3
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.zone }} is {{ $labels.kind | reReplaceAll "_" " " }} now.'

      - alert: GreenhouseLimitForecast
        expr: max without (signal) (last_over_time(svr_online_alert_level{kind=~"too_cold|too_hot"}[1h])) >= 2
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.zone }} is about to get {{ $labels.kind | reReplaceAll "_" " " }}. Act now.'

      - alert: GreenhouseLimitPossible
        expr: max without (signal) (last_over_time(svr_online_alert_level{kind=~"too_cold|too_hot"}[1h])) >= 1
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.zone }} may get {{ $labels.kind | reReplaceAll "_" " " }}.'

      - alert: GreenhouseNotResponding
        expr: last_over_time(svr_online_alert_level{kind=~".+_than_expected"}[1h]) >= 2
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.zone }} is {{ $labels.kind | reReplaceAll "_" " " }}. Check its heater, vents and doors.

      - alert: GreenhouseThermometerLost
        expr: last_over_time(svr_online_alert_level{kind="sensor"}[1h]) >= 2
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.zone }} is unguarded: {{ $labels.signal }} gives no reading that can be trusted."

      # For an inhibition in Alertmanager, so that one answer stops the ringing everywhere.
      - alert: GreenhouseAlertAcknowledged
        expr: svr_online_alert_acknowledged == 1
        labels: {severity: info}
        annotations:
          summary: 'Somebody is seeing to {{ $labels.zone }}: {{ $labels.kind | reReplaceAll "_" " " }}.'

      - alert: GreenhouseInputLost
        expr: last_over_time(svr_online_alert_level{kind="sensor"}[1h]) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.zone }} is forecast without {{ $labels.signal }}, whose sensor has failed."

      - alert: GreenhouseTooHumid
        expr: last_over_time(svr_online_alert_level{kind="too_humid"}[1h]) >= 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.zone }} will be humid for much of the night. Air the house."

      - alert: GreenhouseHeaterTooWeak
        expr: last_over_time(svr_online_heater_holds_limit[1h]) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The heater in {{ $labels.zone }} is too weak to hold the low limit tonight."

  - name: svr-online
    rules:
      # A target that was known in the last day and is not up, or no target at all.
      - alert: SvrOnlineDown
        expr: |
          (last_over_time(up{job="svr-online"}[1d]) unless up{job="svr-online"} == 1)
          or absent_over_time(up{job="svr-online"}[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The service is down{{ with $labels.instance }} at {{ . }}{{ end }}, so no frost or heat alert will come.

      - alert: SvrOnlineBrokerLost
        expr: svr_online_mqtt_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its broker, or is refused a topic. Its log says why."

      - alert: SvrOnlineMessagesNotDelivered
        expr: svr_online_notify_working == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver its messages to the phone. Its log says why."

      # One fetch that fails does no harm, because the last forecast is used while it lasts.
      - alert: SvrOnlineWeatherLost
        expr: svr_online_weather_working == 0
        for: 3h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has had no new weather forecast for three hours. Its log says why."

      - alert: SvrOnlineStateNotSaved
        expr: svr_online_state_writable == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} cannot save what it learns. Check its disk."

      - alert: SvrOnlineZoneFailing
        expr: increase(svr_online_zone_failures_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.zone }} met an internal error in the last hour. The log has it."

      # Two hours are two of the longest steps. A zone that waits for its sensor has no such series.
      - alert: SvrOnlineZoneStuck
        expr: svr_online_forecast_timestamp_seconds == svr_online_forecast_timestamp_seconds offset 2h
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.zone }} has shown the same forecast for two hours. Restart the service."

      # The errors are those of the last day, so they say little until a day after the warm-up.
      # The margin keeps a tie, or a house that hardly moves, from counting.
      - alert: SvrOnlineWorseThanNoChange
        expr: |
          avg without (horizon) (avg_over_time(svr_online_mae_celsius[6h]))
            > 1.1 * avg without (horizon) (avg_over_time(svr_online_no_change_mae_celsius[6h])) + 0.02
          unless ignoring (state) max_over_time(svr_online_zone_state{state="warming_up"}[1d]) == 1
        for: 3h
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.zone }} is forecast worse than by assuming no change. Check its sensors and model settings.
