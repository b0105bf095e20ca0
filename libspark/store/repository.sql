-- The backup off the servers.

-- name: db_repository() -> repository_row(text access, text state_key)
SELECT access, state_key FROM secrets.backup;

-- name: db_repository_set(text access, text state_key, text shown) -> journal backup.set
INSERT INTO secrets.backup VALUES (1, :access, :state_key)
ON CONFLICT DO UPDATE SET access = :access, state_key = :state_key
WHERE (access, state_key) != (:access, :state_key) RETURNING :shown, '';

-- name: db_repository_forget()
DELETE FROM secrets.backup;

-- name: db_repositories_but(text present) -> text
SELECT DISTINCT subject FROM journal WHERE action = 'backup.set' AND subject != :present;

-- name: db_backup_archives() -> all backup_archive_row(text login, int project_id, int server_id,
--   text path)
SELECT login, project_id, server_id, a.path FROM archives a JOIN users u ON u.id = user_id
WHERE a.path NOTNULL AND phase != 'purging' ORDER BY project_id;

-- Someone who has come back keeps their project, so only what is from before the purge goes.
-- name: db_backup_purges() -> all backup_purge_row(int project_id, int before)
SELECT project_id, iif(max(valid_to IS NULL), 0, max(valid_from))
FROM user_states JOIN users u ON u.id = user_id WHERE state = 'purged' GROUP BY project_id;

-- The folders that we made and no longer export, as after a term, unless another export has them.
-- name: db_backup_former_exports() -> all former_export_row(text name, int project_id,
--   int server_id, text path)
SELECT name, project_id, server_id, path FROM exports e
WHERE removed_at NOTNULL AND path NOTNULL AND NOT adopted AND NOT EXISTS
    (SELECT 1 FROM exports o WHERE o.server_id = e.server_id
        AND (o.removed_at IS NULL OR o.id > e.id AND NOT o.adopted)
        AND instr(e.path || '/', o.path || '/') = 1)
ORDER BY project_id;

-- name: db_backup_home(int id) -> backup_folder_row(int project_id, int server_id)
SELECT project_id, iif(state = 'purged', NULL, server_id) FROM current_users WHERE id = :id;

-- Or else the last that had the name.
-- name: db_backup_export(text name) -> backup_folder_row
SELECT project_id, server_id FROM exports WHERE name = :name
ORDER BY removed_at IS NULL DESC, removed_at DESC LIMIT 1;

-- name: db_server_forget_homes_mount(int id)
UPDATE servers SET homes_mount_point = NULL WHERE id = :id;

-- name: db_enrolled_servers() -> ints
SELECT id FROM current_servers WHERE enrolled_at ORDER BY id;

-- name: db_host_is_away(int id) -> bool
SELECT enrolled_at IS NULL OR unreachable FROM hosts WHERE id = :id;
