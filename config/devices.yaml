# One signal from each family of devices. Copy the ones that you have.
mqtt:
  host: 127.0.0.1
  # username: svr-online           # the password comes from $SVR_ONLINE_MQTT_PASSWORD,
  # password_file: mqtt-password   # or from a file
  # tls: {ca_file: ca.pem}         # or `tls: true`, for a public certificate
http: {host: 127.0.0.1, port: 9754}
state: state.db                    # beside this file
timezone: Europe/Amsterdam

zones:
  house1:
    target: temperature
    step: 5min
    horizon: 1h
    limits: {low: 8, high: 35}
    signals:
      # Tasmota. Probes are renumbered when one drops out, so this one is found by its id.
      temperature:
        topic: tele/house1/SENSOR
        field: [DS18B20*, Temperature]
        where: {Id: 0316A2794B1C}
        time_field: Time
      # ESPHome, Shelly Gen1 and Home Assistant's statestream send a bare value.
      pipe:
        topic: boiler/sensor/pipe/state
      heater:
        topic: homeassistant/switch/house1_heater/state  # on and off become 1 and 0
        column: switch.house1_heater                     # its name in a log, for `replay` and `prime`
      # zigbee2mqtt. It sends last_seen only once that is switched on in its settings.
      humidity:
        topic: zigbee2mqtt/house1
        field: humidity
        time_field: last_seen
      # Shelly Gen2
      bench:
        topic: shelly-bench/events/rpc
        field: [params, "temperature:0", tC]
        time_field: [params, ts]
      # The Things Stack, through a bridge from its broker to yours
      soil:
        topic: v3/farm@ttn/devices/soil1/up
        field: [uplink_message, decoded_payload, temperature]
        time_field: received_at
      # ChirpStack
      far_end:
        topic: application/+/device/a84041000181c061/event/up
        field: [object, TempC_SHT]
        time_field: time
      # rtl_433. Many sensors share the topic. An id changes with the battery; a channel does not.
      shed:
        topic: rtl_433/+/events
        field: temperature_C
        where: {model: Nexus-TH, channel: 2}
        time_field: time
      # Ecowitt: form-encoded, and in Fahrenheit.
      outside:
        topic: ecowitt/garden
        field: tempf
        unit: F
        time_field: dateutc
      # Domoticz sends temperature;humidity;status, and the first is read.
      cellar:
        topic: domoticz/in
        field: svalue
        where: {idx: 5}
      # A device that sends tenths of a degree
      water:
        topic: modbus/tank/temperature
        scale: 0.1
      # A schedule, as [{"time": "2026-05-06T19:00+02:00", "value": 16}, ...]
      set_point:
        topic: climate/house1/schedule
        known_ahead: true
