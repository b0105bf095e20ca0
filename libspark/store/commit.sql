-- What the commit checks and records.

-- name: db_user_disable(text directory_id) -> journal user.set
UPDATE users SET disabled = 1 WHERE directory_id = :directory_id AND NOT disabled
RETURNING login, 'disabled in the directory';

-- name: db_user_is_enabled(text directory_id) -> bool
SELECT NOT disabled FROM users WHERE directory_id = :directory_id;

-- By the count, a command can tell that a newer answer has overtaken its own.
-- name: db_directory_answer_count()
INSERT INTO counters VALUES ('directory_answer', 1) ON CONFLICT DO UPDATE SET highest = highest + 1;

-- name: db_hosts_pending() -> all pending_host_row(int id, text name, bool is_server, bool removed,
--   int applied_generation, bool has_error, text detail)
SELECT id, name, kind = 'server', removed, applied_generation, has_error, detail
FROM pending_hosts ORDER BY kind DESC, name;
