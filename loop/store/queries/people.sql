-- name: AddRequest :exec
INSERT INTO requests (id, project, task, step, kind, title, detail, answer, answered_by) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: AnswerRequest :execrows
UPDATE requests SET answer = $2, answered_by = $3 WHERE id = $1 AND answer = '';

-- name: Request :one
SELECT * FROM requests WHERE id = $1;

-- name: OpenRequests :many
SELECT requests.* FROM requests JOIN steps ON steps.id = requests.step
WHERE requests.answer = '' AND steps.state = 'running'
    AND CAST(@project AS TEXT) IN ('', requests.project) AND CAST(@task AS TEXT) IN ('', requests.task)
ORDER BY requests.id;

-- name: DropOpenRequests :exec
DELETE FROM requests WHERE step = $1 AND answer = '';

-- name: CountAllowed :one
SELECT COUNT(*) FROM requests WHERE project = $1 AND task = $2 AND kind = $3 AND title = $4 AND answer = 'task';

-- name: AddMessage :exec
INSERT INTO messages (id, project, task, kind, body, sent_by) VALUES ($1, $2, $3, $4, $5, $6);

-- name: Messages :many
SELECT * FROM messages WHERE CAST(@project AS TEXT) IN ('', project) ORDER BY id;

-- name: DeleteMessage :exec
DELETE FROM messages WHERE id = $1;
