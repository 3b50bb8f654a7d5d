# From the repository's root: docker build -f deploy/Dockerfile -t fsd .
ARG GO_IMAGE=golang:1.26-bookworm
# Any Debian or Ubuntu image with Node.js and npm. Agents and tests see its toolchains.
ARG BASE_IMAGE=node:22-bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=${VERSION}" -o /fsd ./cmd/fsd

FROM ${BASE_IMAGE}
# The engine, at the version that fsd is tested with, and what your projects need of apt.
ARG ENGINE=@anthropic-ai/claude-code@2.1.358
ARG PACKAGES
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git tini ${PACKAGES} \
 && rm -rf /var/lib/apt/lists/* \
 && npm install --global --no-audit --no-fund ${ENGINE} \
 && npm cache clean --force \
 && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/fsd fsd \
 && install -d -m 700 -o fsd -g fsd /var/lib/fsd
COPY --from=build /fsd /usr/local/bin/fsd

USER 10001:10001
ENV FSD_HOME=/var/lib/fsd HOME=/var/lib/fsd
VOLUME /var/lib/fsd
EXPOSE 8080
HEALTHCHECK CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
# tini reaps the helpers that git leaves behind.
ENTRYPOINT ["tini", "--", "fsd"]
CMD ["serve", "--drain", "5m"]
