# A Temporal server on PostgreSQL, with its UI, for `lazaret serve --temporal 127.0.0.1:7233`.
# It has no authentication, so every port is on loopback. Lazaret creates its own namespace.
name: lazaret-temporal

x-password: &password ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that initialises the volume answers only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  # Creates or upgrades both of Temporal's databases, and exits. It is safe to run again.
  schema:
    image: temporalio/admin-tools:1.30.1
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
          temporal-sql-tool create
          temporal-sql-tool setup-schema --version 0.0
          temporal-sql-tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$${pair#*:}/versioned"
        done

  temporal:
    image: temporalio/server:1.30.1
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

configs:
  dynamic:
    content: |
      frontend.enableServerVersionCheck:
        - value: false

volumes:
  postgres:
