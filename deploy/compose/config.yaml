# The service's configuration in the Compose stack. The simulator takes its broker from here too.
mqtt: {host: mosquitto, username: svr-online}
http: {host: 0.0.0.0}  # inside the container; compose.yaml publishes it on loopback
timezone: UTC          # for a real greenhouse, its own, such as Europe/Amsterdam
zones:
  simulator:
    target: temperature
    limits: {low: 10, high: 32}
    signals:
      temperature: &message {topic: simulator/greenhouse, field: temperature}
      outside: {<<: *message, field: outside}
      radiation: {<<: *message, field: radiation}
      wind: {<<: *message, field: wind}
      heater: {<<: *message, field: heater}
      vent: {<<: *message, field: vent}
      humidity: {<<: *message, field: humidity}
