# One node, on SQLite. docs/deploy.md has the steps.
name: fsd

services:
  fsd:
    extends: { file: compose.node.yml, service: node }
    environment:
      FSD_CONSOLE: ":8033"
    ports:
      - 127.0.0.1:8080:8080 # webhooks, for a proxy that speaks HTTPS
      - 127.0.0.1:8033:8033 # the console
    volumes:
      - state:/var/lib/fsd

volumes:
  state:
