-- Which records a server may be enforcing: those that it last confirmed, or any sent to it since.

-- The records of this transaction are about to go to the pending servers. Since that is committed
-- with them, no later command can miss it.
-- name: db_attempts_note()
INSERT OR IGNORE INTO attempts SELECT id, now(), wanted_generation FROM hosts
WHERE kind = 'server' AND enrolled_at AND removed_at IS NULL
    AND applied_generation < wanted_generation;
-- Else the next change could get the same time, if the machine's clock was set back.
UPDATE lab SET clock = now() WHERE now() IN (SELECT clock FROM attempts);

-- The server has the exports of that time, so nothing earlier is in force there.
-- name: db_attempts_confirm(int server_id, int clock)
UPDATE hosts SET applied_clock = max(ifnull(applied_clock, 0), :clock) WHERE id = :server_id;
DELETE FROM attempts WHERE server_id = :server_id AND clock <= :clock;

-- The records of that time never reached the server.
-- name: db_attempts_forget(int server_id, int clock)
DELETE FROM attempts WHERE server_id = :server_id AND clock = :clock;

-- A time for each state that the server may be in, before that of the generation; 0 for no rules.
-- One statement, since another command may be moving a time from one table to the other.
-- name: db_attempts_before(int server_id, int generation) -> ints
SELECT ifnull(applied_clock, 0) FROM hosts WHERE id = :server_id
UNION SELECT min(clock) FROM attempts WHERE server_id = :server_id AND generation < :generation
GROUP BY generation;
