-- +goose Up
-- Times are Unix milliseconds, and 0 means never.

-- A counter hands out ids. Its row is also a lock that lasts until the commit.
CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    n    BIGINT NOT NULL
);

CREATE TABLE lanes (
    queue    TEXT NOT NULL,
    key      TEXT NOT NULL,
    job      BIGINT NOT NULL DEFAULT 0,      -- the one River job that may run it
    running  BOOLEAN NOT NULL DEFAULT FALSE,
    again    BOOLEAN NOT NULL DEFAULT FALSE, -- poked since this run began
    urgent   BOOLEAN NOT NULL DEFAULT FALSE,
    beat     BIGINT NOT NULL DEFAULT 0,      -- rises while the run holds its lease
    due      BIGINT NOT NULL DEFAULT 0,      -- the next timed poke
    crashes  BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (queue, key)
);
CREATE INDEX lanes_due ON lanes (due) WHERE due > 0;

CREATE TABLE steps (
    id             BIGINT PRIMARY KEY,
    project        TEXT NOT NULL,
    task           TEXT NOT NULL,
    kind           TEXT NOT NULL,
    key            TEXT NOT NULL,
    state          TEXT NOT NULL,
    engine         TEXT NOT NULL,
    model          TEXT NOT NULL,
    cost           DOUBLE PRECISION NOT NULL,
    tokens         BIGINT NOT NULL,
    unpriced       BIGINT NOT NULL,
    context_used   BIGINT NOT NULL,
    context_window BIGINT NOT NULL,
    created        BIGINT NOT NULL,
    started        BIGINT NOT NULL,
    ended          BIGINT NOT NULL,
    input          BYTEA,
    result         BYTEA
);
CREATE UNIQUE INDEX steps_once ON steps (project, key, task) WHERE state <> 'cancelled';
CREATE INDEX steps_task ON steps (project, task, id);
CREATE INDEX steps_kind ON steps (project, kind, state, ended, started);
CREATE INDEX steps_active ON steps (id) WHERE ended = 0;

CREATE TABLE bundles (
    step BIGINT PRIMARY KEY,
    data BYTEA NOT NULL
);

-- What a step was granted, less what it has spent since.
CREATE TABLE reservations (
    step     BIGINT PRIMARY KEY,
    cost     DOUBLE PRECISION NOT NULL,
    tokens   BIGINT NOT NULL,
    unpriced BIGINT NOT NULL
);

CREATE TABLE spend (
    day      TEXT NOT NULL,
    project  TEXT NOT NULL,
    cost     DOUBLE PRECISION NOT NULL,
    tokens   BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,
    PRIMARY KEY (day, project)
);

CREATE TABLE transcripts (
    step    BIGINT PRIMARY KEY,
    events  BIGINT NOT NULL,
    bytes   BIGINT NOT NULL,
    updated BIGINT NOT NULL
);

-- A chunk is a run of a transcript's events, as JSON. seq numbers the last of them.
CREATE TABLE chunks (
    step   BIGINT NOT NULL,
    seq    BIGINT NOT NULL,
    events BYTEA NOT NULL,
    PRIMARY KEY (step, seq)
);

CREATE TABLE requests (
    id          BIGINT PRIMARY KEY,
    project     TEXT NOT NULL,
    task        TEXT NOT NULL,
    step        BIGINT NOT NULL,
    kind        TEXT NOT NULL,
    title       TEXT NOT NULL,
    detail      TEXT NOT NULL,
    answer      TEXT NOT NULL,
    answered_by TEXT NOT NULL
);
CREATE INDEX requests_task ON requests (project, task);
CREATE INDEX requests_open ON requests (step) WHERE answer = '';

CREATE TABLE messages (
    id      BIGINT PRIMARY KEY,
    project TEXT NOT NULL,
    task    TEXT NOT NULL,
    kind    TEXT NOT NULL,
    body    TEXT NOT NULL,
    sent_by TEXT NOT NULL
);

CREATE TABLE projects (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    url      TEXT NOT NULL,
    dir      TEXT NOT NULL,
    paused   BOOLEAN NOT NULL,
    problem  TEXT NOT NULL,
    next_run BIGINT NOT NULL,
    settings BYTEA
);

CREATE TABLE cards (
    project     TEXT NOT NULL,
    task        TEXT NOT NULL,
    place       BIGINT NOT NULL,
    title       TEXT NOT NULL,
    stage       TEXT NOT NULL,
    reason      TEXT NOT NULL,
    needs       TEXT NOT NULL,
    offer       TEXT NOT NULL,
    url         TEXT NOT NULL,
    pull_url    TEXT NOT NULL,
    section     TEXT NOT NULL,
    approved_by TEXT NOT NULL,
    after_tasks BYTEA,
    cost        DOUBLE PRECISION NOT NULL,
    tokens      BIGINT NOT NULL,
    unpriced    BIGINT NOT NULL,
    rounds      BIGINT NOT NULL,
    started     BIGINT NOT NULL,
    finished    BIGINT NOT NULL,
    updated     BIGINT NOT NULL,
    PRIMARY KEY (project, task)
);
CREATE INDEX cards_needs ON cards (project, place) WHERE needs <> '';

CREATE TABLE notes (
    project TEXT NOT NULL,
    key     TEXT NOT NULL,
    value   BYTEA NOT NULL,
    PRIMARY KEY (project, key)
);

CREATE TABLE ticks (
    key   TEXT PRIMARY KEY,
    taken BIGINT NOT NULL
);

CREATE TABLE allowances (
    key     TEXT NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX allowances_key ON allowances (key, expires);
