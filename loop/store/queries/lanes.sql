-- LockLane returns a lane, making it if need be, and holds it until the commit.
-- name: LockLane :one
INSERT INTO lanes (queue, key) VALUES ($1, $2)
ON CONFLICT (queue, key) DO UPDATE SET beat = lanes.beat
RETURNING *;

-- name: SaveLane :exec
UPDATE lanes SET job = $3, running = $4, again = $5, urgent = $6, due = $7, crashes = $8, failures = $9
WHERE queue = $1 AND key = $2;

-- name: DeleteLane :exec
DELETE FROM lanes WHERE queue = $1 AND key = $2;

-- name: RenewLease :execrows
UPDATE lanes SET beat = beat + 1 WHERE queue = $1 AND key = $2 AND job = $3;

-- name: HoldsLane :one
SELECT EXISTS (SELECT 1 FROM lanes WHERE queue = $1 AND key = $2 AND job = $3);

-- name: DeleteJob :exec
DELETE FROM river_job WHERE id = $1;

-- TakenLanes are those whose job some process has fetched.
-- name: TakenLanes :many
SELECT * FROM lanes
WHERE job <> 0 AND NOT EXISTS (SELECT 1 FROM river_job WHERE river_job.id = lanes.job AND river_job.state = 'available');

-- name: TimedLanes :many
SELECT * FROM lanes WHERE due > 0 ORDER BY due LIMIT 100;

-- name: CountBusyLanes :one
SELECT COUNT(*) FROM lanes WHERE job <> 0 OR (due > 0 AND due <= @now);

-- name: CountLanes :many
SELECT queue,
    COUNT(*) FILTER (WHERE job <> 0 AND NOT running) AS waiting,
    COUNT(*) FILTER (WHERE running) AS running,
    COUNT(*) FILTER (WHERE failures > 0) AS failing
FROM lanes GROUP BY queue;

-- DetachLanes makes copied lanes due, since their jobs stayed behind.
-- name: DetachLanes :exec
UPDATE lanes SET job = 0, running = FALSE, again = FALSE, due = 1 WHERE job <> 0;
