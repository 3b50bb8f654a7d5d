-- River makes this table. These are the columns that our queries use, declared for sqlc alone.
CREATE TABLE river_job (id BIGINT PRIMARY KEY, state TEXT NOT NULL);
