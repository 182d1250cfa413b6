# The simulator over MQTT, with a broker on this machine. In two terminals:
#   svr-online run --config config/simulator.yaml
#   svr-online simulate --config config/simulator.yaml --speed 600
state: simulator.db
zones:
  simulator:
    target: temperature
    clock: payload  # time follows the messages, so they may come at any speed
    limits: {low: 10, high: 32}
    signals:
      temperature: &message {topic: simulator/greenhouse, time_field: time, field: temperature}
      outside: {<<: *message, field: outside}
      radiation: {<<: *message, field: radiation}
      wind: {<<: *message, field: wind}
      heater: {<<: *message, field: heater}
      vent: {<<: *message, field: vent}
      humidity: {<<: *message, field: humidity}
