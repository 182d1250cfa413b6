# To write the configuration by hand and not with `init`, copy this to /var/lib/svr-online.
# Every setting is in docs/configuration.md, and config/devices.yaml has more kinds of sensor.
mqtt:
  host: 127.0.0.1
  # username: svr-online
  # password_file: mqtt-password  # beside this file
# http: {host: 0.0.0.0}           # opens the live page and the metrics to the network, with no login
# weather: {latitude: 52.10, longitude: 4.30}
# notify: {urls_file: notify-urls}  # beside this file

zones:
  house1:
    target: temperature
    limits: {low: 8, high: 35}  # °C
    signals:
      # Tasmota
      temperature: {topic: tele/house1/SENSOR, field: [DS18B20*, Temperature]}
      # zigbee2mqtt
      # temperature: {topic: zigbee2mqtt/house1, field: temperature}
