-- name: LockTranscript :one
INSERT INTO transcripts (step, events, bytes, updated) VALUES ($1, 0, 0, $2)
ON CONFLICT (step) DO UPDATE SET updated = excluded.updated
RETURNING events, bytes;

-- name: SaveTranscript :exec
UPDATE transcripts SET events = $2, bytes = $3 WHERE step = $1;

-- name: CountEvents :one
SELECT events FROM transcripts WHERE step = $1;

-- name: AddChunk :exec
INSERT INTO chunks (step, seq, events) VALUES ($1, $2, $3);

-- name: Chunks :many
SELECT seq, events FROM chunks WHERE step = @step AND seq > @after_seq AND seq < @before_seq ORDER BY seq;

-- name: OldTranscripts :many
SELECT step FROM transcripts WHERE updated < $1 AND step NOT IN (SELECT id FROM steps WHERE ended = 0);

-- name: DeleteChunks :exec
DELETE FROM chunks WHERE step = $1;

-- name: DeleteTranscript :exec
DELETE FROM transcripts WHERE step = $1;
