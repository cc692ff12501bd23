# Lazaret on PostgreSQL and a Temporal server, with Temporal's UI. `make up` writes its secrets to .env and starts it.
# Temporal has no authentication here, and nothing has TLS, so every port is on loopback.
name: lazaret

x-password: &password ${TEMPORAL_DATABASE_PASSWORD:?run make up, which writes .env}

services:
  postgres:
    image: postgres:16.10
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up, which writes .env}
      TEMPORAL_DATABASE_PASSWORD: *password
      LAZARET_DATABASE_PASSWORD: ${LAZARET_DATABASE_PASSWORD:?run make up, which writes .env}
    command: [postgres, -c, max_connections=200]
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that initialises the volume answers only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      retries: 60

  # Creates or upgrades the schemas of Temporal's databases, and exits. It is safe to run again.
  schema:
    image: temporalio/admin-tools:1.32.1
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: *password
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        for pair in temporal:temporal temporal_visibility:visibility; do
          export SQL_DATABASE="$${pair%:*}"
          temporal-sql-tool setup-schema --version 0.0
          temporal-sql-tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$${pair#*:}/versioned"
        done

  temporal:
    image: temporalio/server:1.32.1
    restart: unless-stopped
    depends_on:
      schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - {source: dynamic, target: /etc/temporal/dynamic.yaml}
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60

  ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: lazaret
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
      # Decisions go through Lazaret; a signal from here would approve nothing.
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 2s
      retries: 60

  # Its health check is the image's. It creates its own tables and namespace.
  lazaret:
    build:
      context: .
      args: {VERSION: "${LAZARET_VERSION:-}"}
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      temporal: {condition: service_healthy}
    # The proxy is Docker's, from this machine's loopback.
    command: [serve, --temporal, "temporal:7233", --listen, ":8470", --behind-proxy]
    environment:
      LAZARET_DATABASE_URL: postgres://lazaret:${LAZARET_DATABASE_PASSWORD}@postgres/lazaret?sslmode=disable
      LAZARET_MASTER_KEY: ${LAZARET_MASTER_KEY:?run make up, which writes .env}
    ports:
      - 127.0.0.1:8470:8470
    volumes:
      - lazaret:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s

configs:
  # Each program has a role of its own, which cannot open the other's data.
  databases:
    content: |
      \getenv temporal_password TEMPORAL_DATABASE_PASSWORD
      \getenv lazaret_password LAZARET_DATABASE_PASSWORD
      CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
      CREATE ROLE lazaret LOGIN PASSWORD :'lazaret_password';
      CREATE DATABASE temporal OWNER temporal;
      CREATE DATABASE temporal_visibility OWNER temporal;
      CREATE DATABASE lazaret OWNER lazaret;
      REVOKE ALL ON DATABASE temporal, temporal_visibility, lazaret FROM PUBLIC;
  dynamic:
    content: |
      frontend.enableServerVersionCheck:
        - value: false

volumes:
  postgres:
  lazaret:
