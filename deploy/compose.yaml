# Start it with `make up`, which writes the variables. See docs/deployment.md.
x-service: &service
  restart: unless-stopped
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-check: &check
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 3m

services:
  postgres:
    <<: *service
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      # sgpo and Prefect share one database, so that one dump holds both.
      POSTGRES_USER: sgpo
      POSTGRES_DB: sgpo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=sgpo]

  prefect:
    <<: *service
    image: ${SGPO_STACK_IMAGE:-sgpo:local}
    init: true
    command: [prefect, server, start, --host, 0.0.0.0, --analytics-off]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://sgpo:${POSTGRES_PASSWORD}@postgres/sgpo
      PREFECT_SERVER_API_AUTH_STRING: sgpo:${PREFECT_PASSWORD:?run make up}
      PREFECT_UI_API_URL: /api
      PREFECT_UI_STATIC_DIRECTORY: /home/sgpo/ui
    ports:
      - 127.0.0.1:${SGPO_UI_PORT:-4200}:4200
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, python, -IS, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/ready')"]

  worker:
    <<: *service
    image: ${SGPO_STACK_IMAGE:-sgpo:local}
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      network: ${SGPO_BUILD_NETWORK:-default}
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
    init: true
    command: [sgpo, serve, -c, "${SGPO_CONFIG:?run make up}", --alive-file, /tmp/alive]
    user: ${SGPO_USER}
    group_add: ["${SGPO_DOCKER_GROUP}"]
    working_dir: ${SGPO_FOLDER}
    env_file: ${SGPO_STACK}/worker.env
    environment:
      SGPO_STORE_URL: postgresql://sgpo:${POSTGRES_PASSWORD}@postgres/sgpo
      SGPO_STORE_SNAPSHOTS: /var/lib/sgpo/snapshots/${SGPO_HARNESS_NAME}
      SGPO_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: sgpo:${PREFECT_PASSWORD}
      PREFECT_UI_URL: http://127.0.0.1:${SGPO_UI_PORT:-4200}
    volumes:
      - snapshots:/var/lib/sgpo
      # At the same path as on the host, where the engine looks for sandbox.mounts.
      - ${SGPO_REPOSITORY}:${SGPO_REPOSITORY}
      # This makes the worker as powerful as root on the host. Rollouts never get it.
      - ${SGPO_DOCKER_SOCKET}:/var/run/docker.sock
    stop_grace_period: 1m
    depends_on:
      prefect: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "find /tmp/alive -mmin -2 | grep -q ."]

volumes:
  postgres:
  snapshots:
