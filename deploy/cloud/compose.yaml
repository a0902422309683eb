# A Cloud for a real fleet. Run prepare.sh first: docs/fleet.md has the steps.
x-service: &service
  restart: unless-stopped
  logging:
    driver: local
    options: { max-size: 5m, max-file: "2" }

services:
  worker:
    <<: *service
    build: ../..
    image: onceward
    command: [cloud, run]
    deploy:
      replicas: 2
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./cloud:/gateway
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8480/readyz")
    depends_on:
      postgresql: { condition: service_healthy }
      mosquitto: { condition: service_started }

  postgresql:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_USER: cloud
      POSTGRES_PASSWORD_FILE: /run/secrets/database
    secrets: [database]
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, cloud]
      interval: 5s

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - ./logins:/mosquitto/data
      - ./tls:/tls:ro
    ports:
      - 8883:8883
    ulimits:
      nofile: 65536

  proxy:
    <<: *service
    image: nginx:stable
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/tls:ro
    ports:
      - 443:443
    depends_on: [worker]

networks:
  default:
    ipam:
      config:
        - subnet: 172.29.84.0/24  # prepare.sh names it in trusted_proxies.

volumes:
  database:

secrets:
  database:
    file: ./cloud/database.password
