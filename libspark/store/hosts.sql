-- Servers and nodes.

-- name: db_host(int id) -> host_row(int id, text name, bool is_server, text address,
--   bool is_enrolled, bool is_removed)
SELECT id, name, kind = 'server', address, enrolled_at NOTNULL, removed_at NOTNULL
FROM hosts WHERE id = :id;
