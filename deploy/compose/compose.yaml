# A broker, the service, a simulated greenhouse, Prometheus and Grafana. See docs/operation.md.
name: svr-online

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # rotates, which the default does not

x-svr-online: &svr-online
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  environment: &login
    SVR_ONLINE_MQTT_PASSWORD: ${MQTT_PASSWORD:?choose one, and put it in deploy/compose/.env}
  volumes:
    - state:/var/lib/svr-online
    - ./config.yaml:/var/lib/svr-online/config.yaml:ro

services:
  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2.0
    user: mosquitto
    environment: *login
    command:
      - sh
      - -ec
      - |
        mosquitto_passwd -b -c /tmp/passwords svr-online "$$SVR_ONLINE_MQTT_PASSWORD"
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    tmpfs: [/tmp]
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - mosquitto:/mosquitto/data
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro

  svr-online:
    <<: *svr-online
    ports: ["127.0.0.1:9754:9754"]
    stop_grace_period: 1m
    depends_on:
      mosquitto: {condition: service_started}
      history: {condition: service_completed_successfully}

  # On the first start, a simulated week replaces the warm-up. It ends some hours ago,
  # so that the change to the live simulator's weather is not detected as a fault.
  history:
    <<: *svr-online
    restart: "no"
    healthcheck: {disable: true}
    entrypoint:
      - sh
      - -ec
      - |
        [ -e state.db ] && exit
        svr-online simulate --start "$$(date -Iminutes -d '171 hours ago')" --days 7 --interval 1min -o /tmp/week.csv
        svr-online prime /tmp/week.csv --config config.yaml --unit C

  # It runs in real time, because the dashboard shifts each forecast by its horizon on Prometheus's clock.
  simulator:
    <<: *svr-online
    command: [simulate, --config, config.yaml, --interval, 1min]
    init: true
    healthcheck: {disable: true}
    depends_on: [svr-online]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one, and put it in deploy/compose/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/svr-online/dashboard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./datasource.yaml:/etc/grafana/provisioning/datasources/svr-online.yaml:ro
      - ../grafana/provider.yaml:/etc/grafana/provisioning/dashboards/svr-online.yaml:ro
      - ../grafana/dashboard.json:/etc/grafana/svr-online/dashboard.json:ro

volumes:
  grafana:
  mosquitto:
  prometheus:
  state:
