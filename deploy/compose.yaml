# docs/operations.md has the first steps. Other services reach the broker as mqtt://mosquitto.
services:
  onceward:
    build: ..
    image: onceward
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      TZ: ${TZ:-UTC}
    volumes:
      - ./gateway:/gateway
    ports:
      - 127.0.0.1:8470:8470 # The console, for this machine only.
      - 8471:8471 # Guests' pages. Nothing answers unless gateway.toml has guest_listen.
    stop_grace_period: 15s
    logging: &small-log
      driver: local
      options: { max-size: 5m, max-file: "2" }

  mosquitto:
    image: eclipse-mosquitto:2.0
    restart: unless-stopped
    volumes:
      - ./mosquitto:/mosquitto/config
    ports:
      - 1883:1883
    logging: *small-log
