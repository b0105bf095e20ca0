-- Numbers that are given out once and never again.

-- define: HIGHEST
(SELECT highest FROM counters WHERE name = $1);

-- name: db_counter_next(text name, int first) -> int
UPDATE counters SET highest = max(highest + 1, :first) WHERE name = :name RETURNING highest;

-- name: db_unix_id_is_taken(int id) -> bool
SELECT :id IN (65534, 65535) OR EXISTS (SELECT 1 FROM users WHERE uid = :id OR gid = :id)
    OR EXISTS (SELECT 1 FROM host_accounts WHERE uid = :id)
    OR EXISTS (SELECT 1 FROM host_groups WHERE gid = :id);

-- Takes note that numbers up to these were given out. No counter goes down.
-- name: db_counters_raise(int unix_id, int project_id, int ganesha_id)
UPDATE counters SET highest = max(highest, CASE name WHEN 'id' THEN :unix_id
    WHEN 'project' THEN :project_id WHEN 'ganesha' THEN :ganesha_id ELSE 0 END);
