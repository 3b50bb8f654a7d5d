# A front and its workers, on PostgreSQL. docs/deploy.md has the steps.
# Each node has a volume of its own, which holds nothing that cannot be lost.
name: fsd-fleet

x-settings: &settings
  FSD_APP_ID: ${FSD_APP_ID:?set it in deploy/.env}
  FSD_WEBHOOK_SECRET: ${FSD_WEBHOOK_SECRET:?set it in deploy/.env}
  FSD_PRIVATE_KEY_FILE: /run/secrets/app-key
  FSD_DATABASE_URL: postgres://fsd@database/fsd?sslmode=disable
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}

x-member: &member
  extends: { file: compose.node.yml, service: node }
  secrets: [app-key]
  depends_on:
    database: { condition: service_healthy }

services:
  front:
    <<: *member
    command: [serve, --front-only]
    environment:
      <<: *settings
      FSD_CONSOLE: ":8033"
    ports:
      - 127.0.0.1:8080:8080 # webhooks, for a proxy that speaks HTTPS
      - 127.0.0.1:8033:8033 # the console

  worker:
    <<: *member
    command: [serve, --worker-only, --drain, 5m]
    environment: *settings
    deploy: { replicas: 2 }

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fsd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fsd]
      interval: 5s
    volumes:
      - database:/var/lib/postgresql/data

secrets:
  app-key:
    file: ./app.pem

volumes:
  database:
