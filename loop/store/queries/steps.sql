-- name: Advance :one
INSERT INTO counters (name, n) VALUES (@name, @at_least)
ON CONFLICT (name) DO UPDATE SET n = CASE WHEN excluded.n > counters.n THEN excluded.n ELSE counters.n + 1 END
RETURNING n;

-- name: AddStep :one
INSERT INTO steps (id, project, task, kind, key, state, engine, model, cost, tokens, unpriced,
    context_used, context_window, created, started, ended, input, result)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
RETURNING *;

-- name: StepByKey :one
SELECT * FROM steps WHERE project = $1 AND key = $2 AND task = $3 AND state <> 'cancelled';

-- name: Step :one
SELECT * FROM steps WHERE id = $1;

-- name: Steps :many
SELECT * FROM steps WHERE project = $1 AND task = $2 ORDER BY id;

-- name: ActiveSteps :many
SELECT * FROM steps WHERE ended = 0 AND CAST(@project AS TEXT) IN ('', project) ORDER BY id;

-- The second test of state lets SQLite use the partial index.
-- name: DoneSteps :many
SELECT * FROM steps WHERE project = $1 AND key = $2 AND state = 'done' AND state <> 'cancelled' ORDER BY id;

-- name: CountActiveSteps :one
SELECT COUNT(*) FROM steps WHERE ended = 0 AND project = $1;

-- name: StartStep :execrows
UPDATE steps SET state = 'running', started = $2 WHERE id = $1 AND ended = 0;

-- name: EndStep :execrows
UPDATE steps SET state = $2, ended = $3, result = $4 WHERE id = $1 AND ended = 0;

-- name: AddBundle :exec
INSERT INTO bundles (step, data) VALUES ($1, $2);

-- name: Bundle :one
SELECT data FROM bundles WHERE step = $1;

-- name: DropBundles :exec
DELETE FROM bundles WHERE step IN (SELECT id FROM steps WHERE project = $1 AND task = $2);

-- AbandonedTasks hold commits, and have had no step since a time.
-- name: AbandonedTasks :many
SELECT DISTINCT steps.project, steps.task FROM bundles JOIN steps ON steps.id = bundles.step
WHERE NOT EXISTS (
    SELECT 1 FROM steps later WHERE later.project = steps.project AND later.task = steps.task AND (later.ended = 0 OR later.ended >= @since)
);

-- name: DeleteSteps :exec
DELETE FROM steps WHERE project = $1 AND task = $2;

-- name: TimeByKind :many
SELECT kind, COUNT(*) AS steps, CAST(SUM(ended - started) AS BIGINT) AS millis FROM steps
WHERE state = 'done' AND started > 0 AND ended >= @since AND CAST(@project AS TEXT) IN ('', project)
GROUP BY kind ORDER BY kind;
