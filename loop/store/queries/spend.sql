-- name: MeterStep :one
UPDATE steps SET cost = cost + @cost, tokens = tokens + @tokens, unpriced = unpriced + @unpriced,
    engine = COALESCE(NULLIF(CAST(@engine AS TEXT), ''), engine),
    model = COALESCE(NULLIF(CAST(@model AS TEXT), ''), model),
    context_used = COALESCE(NULLIF(CAST(@context_used AS BIGINT), 0), context_used),
    context_window = COALESCE(NULLIF(CAST(@context_window AS BIGINT), 0), context_window)
WHERE id = @id
RETURNING project;

-- name: AddSpend :exec
INSERT INTO spend (day, project, cost, tokens, unpriced) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (day, project) DO UPDATE
SET cost = spend.cost + excluded.cost, tokens = spend.tokens + excluded.tokens, unpriced = spend.unpriced + excluded.unpriced;

-- name: SpendByDay :many
SELECT day, CAST(SUM(cost) AS DOUBLE PRECISION) AS cost, CAST(SUM(tokens) AS BIGINT) AS tokens, CAST(SUM(unpriced) AS BIGINT) AS unpriced
FROM spend WHERE day >= @since AND CAST(@project AS TEXT) IN ('', project)
GROUP BY day ORDER BY day;

-- name: Reserve :exec
INSERT INTO reservations (step, cost, tokens, unpriced) VALUES ($1, $2, $3, $4);

-- name: DrawReservation :exec
UPDATE reservations SET cost = cost - $2, tokens = tokens - $3, unpriced = unpriced - $4 WHERE step = $1;

-- name: DropReservation :exec
DELETE FROM reservations WHERE step = $1;

-- name: Reservations :many
SELECT steps.project, reservations.cost, reservations.tokens, reservations.unpriced
FROM reservations JOIN steps ON steps.id = reservations.step WHERE steps.ended = 0;
