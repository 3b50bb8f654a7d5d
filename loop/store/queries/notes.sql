-- name: PutNote :exec
INSERT INTO notes (project, key, value) VALUES ($1, $2, $3)
ON CONFLICT (project, key) DO UPDATE SET value = excluded.value;

-- name: Note :one
SELECT value FROM notes WHERE project = $1 AND key = $2;

-- name: Notes :many
SELECT key, value FROM notes WHERE project = @project AND substr(key, 1, length(CAST(@prefix AS TEXT))) = CAST(@prefix AS TEXT);

-- name: DeleteNote :exec
DELETE FROM notes WHERE project = $1 AND key = $2;

-- name: AddTick :execrows
INSERT INTO ticks (key, taken) VALUES ($1, $2) ON CONFLICT (key) DO NOTHING;

-- name: DeleteTicks :exec
DELETE FROM ticks WHERE taken < $1;

-- name: ExpireAllowance :exec
DELETE FROM allowances WHERE key = $1 AND expires < $2;

-- NthLatestExpiry has no row if fewer tokens than that are in use.
-- name: NthLatestExpiry :one
SELECT expires FROM allowances WHERE key = $1 ORDER BY expires DESC LIMIT 1 OFFSET $2;

-- name: UseAllowance :exec
INSERT INTO allowances (key, expires) VALUES ($1, $2);
