-- The limits on homes and exports; see quotas.h.

-- The limit on $1, bytes or files, that holds for a row of home_quotas. $2 is the lab's default.
-- define: HOME_LIMIT
iif(0 IN (ifnull($1, $2), temporary_$1), 0, max(ifnull($1, $2), ifnull(temporary_$1, 0)));

-- define: QUOTA_HOLDER
CASE holder WHEN 'user' THEN (SELECT login FROM users WHERE id = holder_id)
    WHEN 'group' THEN (SELECT name FROM groups WHERE id = holder_id)
    ELSE (SELECT name FROM exports WHERE id = holder_id) END;

-- The limit that a parameter asks for, given that of the row that is there.
-- define: NEW_LIMIT
CASE :$1 WHEN -1 THEN $1 WHEN -2 THEN NULL ELSE :$1 END;

-- name: db_quota_set(text holder, int id, int bytes, int files, int ends_at) -> journal quota.set
INSERT INTO quotas SELECT :holder, :id, iif(:bytes < 0, NULL, :bytes),
    iif(:files < 0, NULL, :files), nullif(:ends_at, 0)
WHERE :bytes >= 0 OR :files >= 0 OR EXISTS (SELECT 1 FROM quotas
    WHERE holder = :holder AND holder_id = :id AND (ends_at IS NULL) = (:ends_at = 0))
ON CONFLICT DO UPDATE
SET bytes = {NEW_LIMIT(bytes)}, files = {NEW_LIMIT(files)}, ends_at = excluded.ends_at
WHERE (bytes, files, ends_at) IS NOT ({NEW_LIMIT(bytes)}, {NEW_LIMIT(files)}, excluded.ends_at)
RETURNING {QUOTA_HOLDER},
    holder || ': ' || iif(bytes = 0, 'no limit', coalesce(size_text(bytes), 'default'))
    || coalesce(', ' || nullif(files, 0) || ' files', '') || {UNTIL_TEXT};

-- name: db_quota_end_temporary(text holder, int id) -> journal quota.expire
DELETE FROM quotas WHERE holder = :holder AND holder_id = :id AND ends_at
RETURNING {QUOTA_HOLDER}, size_text(bytes);

-- name: db_quota_temporary_end(text holder, int id) -> int
SELECT max(ends_at) FROM quotas WHERE holder = :holder AND holder_id = :id;

-- A group's homes also have the quota of everyone.
-- name: db_quota_lasting(text holder, int id, int default_bytes, int default_files)
--   -> lasting_quota_row(int bytes, int files)
SELECT coalesce(max(bytes), :default_bytes * (:holder != 'export')),
    coalesce(max(files), :default_files * (:holder != 'export'))
FROM (SELECT bytes, files FROM home_quotas WHERE :holder = 'user' AND user_id = :id
    UNION ALL SELECT bytes, files FROM quotas WHERE holder = :holder AND ends_at IS NULL
        AND holder_id IN (:id, iif(:holder = 'group', 1, NULL)));

-- name: db_servers_without_quotas(text holder, int id) -> text
SELECT name FROM current_servers WHERE quota_backend = 'none' AND id = coalesce(CASE :holder
    WHEN 'user' THEN (SELECT server_id FROM users WHERE id = :id)
    WHEN 'group' THEN NULL ELSE (SELECT server_id FROM exports WHERE id = :id) END, id);

-- name: db_quota_group_members(int group_id) -> ints
SELECT DISTINCT user_id FROM membership_spans WHERE group_id = :group_id AND {NOT_OVER} ORDER BY 1;
