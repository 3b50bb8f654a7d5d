-- name: PutProject :exec
INSERT INTO projects (id, name, url, dir, paused, problem, next_run, settings) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (id) DO UPDATE SET name = excluded.name, url = excluded.url, dir = excluded.dir, paused = excluded.paused,
    problem = excluded.problem, next_run = excluded.next_run, settings = excluded.settings;

-- name: Project :one
SELECT * FROM projects WHERE id = $1;

-- name: Projects :many
SELECT * FROM projects ORDER BY name, id;

-- name: DeleteProject :exec
DELETE FROM projects WHERE id = $1;

-- name: DeleteProjectCards :exec
DELETE FROM cards WHERE project = $1;

-- name: DeleteProjectMessages :exec
DELETE FROM messages WHERE project = $1;

-- name: PutCard :exec
INSERT INTO cards (project, task, place, title, stage, reason, needs, offer, url, pull_url, section, approved_by, after_tasks,
    cost, tokens, unpriced, rounds, started, finished, updated)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
ON CONFLICT (project, task) DO UPDATE SET place = excluded.place, title = excluded.title, stage = excluded.stage,
    reason = excluded.reason, needs = excluded.needs, offer = excluded.offer, url = excluded.url, pull_url = excluded.pull_url,
    section = excluded.section, approved_by = excluded.approved_by, after_tasks = excluded.after_tasks,
    cost = excluded.cost, tokens = excluded.tokens, unpriced = excluded.unpriced, rounds = excluded.rounds,
    started = excluded.started, finished = excluded.finished, updated = excluded.updated;

-- name: DeleteCard :exec
DELETE FROM cards WHERE project = $1 AND task = $2;

-- name: Card :one
SELECT * FROM cards WHERE project = $1 AND task = $2;

-- name: Cards :many
SELECT * FROM cards WHERE project = $1 ORDER BY place, task;

-- name: WaitingCards :many
SELECT * FROM cards WHERE needs <> '' AND CAST(@project AS TEXT) IN ('', project) ORDER BY project, place;

-- name: CountCards :many
SELECT project, stage, COUNT(*) AS cards FROM cards GROUP BY project, stage;

-- name: FinishedCards :many
SELECT finished, cost, rounds FROM cards
WHERE stage = @stage AND started > 0 AND finished > 0 AND finished >= @since AND CAST(@project AS TEXT) IN ('', project)
ORDER BY finished;
