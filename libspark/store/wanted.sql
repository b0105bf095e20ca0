-- What the hosts' wanted state depends on besides the model, and what they report back.

-- name: db_purged_logins() -> texts
SELECT uid || ' ' || login FROM current_users WHERE state = 'purged'
UNION SELECT uid || ' ' || f.login FROM former_logins f JOIN current_users u ON u.id = user_id
WHERE state = 'purged'
UNION SELECT a.uid || ' ' || a.login FROM current_users u CROSS JOIN users_accounts a ON user_id = u.id
WHERE state = 'purged' AND NOT is_assumed ORDER BY 1;

-- name: db_local_logins() -> texts
SELECT login FROM users WHERE directory_id IS NULL;

-- The assignments that began or ended with a node's hand-over.
-- name: db_handover_assignments(int hold_id) -> all handover_row(bool is_new, bool ran_out,
--   bool by_course, bool left_lab, bool left_running_course, bool follows_handover)
SELECT a.valid_from = h.valid_from, a.ends_at <= h.valid_from, a.group_id NOTNULL,
    EXISTS (SELECT 1 FROM user_states s WHERE user_id = a.user_id AND (s.{OPEN}
        AND state NOT IN ('active', 'suspended') OR state = 'removed' AND s.valid_from = h.valid_from)),
    EXISTS (SELECT 1 FROM memberships m JOIN courses c USING (group_id)
        WHERE group_id = a.group_id AND user_id = a.user_id AND m.valid_to = h.valid_from
        AND c.valid_from < h.valid_from AND ifnull(c.valid_to > h.valid_from, true)),
    EXISTS (SELECT 1 FROM node_holds
        WHERE node_id = h.node_id AND kind = 'handover' AND valid_to = h.valid_from)
FROM node_holds h JOIN assignments a USING (node_id)
WHERE h.id = :hold_id AND h.valid_from IN (a.valid_from, a.valid_to);

-- name: db_folder_limits(int default_bytes, int default_files) -> each folder_limit_row(int user_id,
--   int export_id, int bytes, int files)
SELECT id, 0, {HOME_LIMIT(bytes, :default_bytes)}, {HOME_LIMIT(files, :default_files)}
FROM recent_users CROSS JOIN users USING (id) JOIN home_quotas ON user_id = id WHERE server_id NOTNULL
UNION ALL SELECT 0, export_id, bytes, files FROM export_quotas;

-- name: db_share_id(int server_id, text pseudo_path, text path) -> int
SELECT number FROM ganesha_ids
WHERE (server_id, pseudo_path, path) = (:server_id, :pseudo_path, :path);

-- name: db_share_id_add(int server_id, text pseudo_path, text path, int id)
INSERT INTO ganesha_ids VALUES (:server_id, :pseudo_path, :path, :id);

-- name: db_machine_managers(text machine) -> text
SELECT group_concat(ssh_user, ' ') FROM hosts WHERE machine = :machine AND removed_at IS NULL;

-- name: db_server_set_space(int id, int size_bytes, int free_bytes)
UPDATE servers SET size_bytes = :size_bytes, free_bytes = :free_bytes WHERE id = :id;

-- The server has the export rules of that time, or fewer.
-- name: db_server_exported(int id, int clock)
UPDATE hosts SET applied_clock = max(ifnull(applied_clock, 0), :clock) WHERE id = :id;

-- name: db_server_applied_clock(int id) -> int
SELECT ifnull(applied_clock, 0) FROM hosts WHERE id = :id;

-- name: db_wrong_folders(int server_id) -> texts
SELECT path FROM wrong_folders WHERE server_id = :server_id;

-- name: db_wrong_folders_clear(int server_id)
DELETE FROM wrong_folders WHERE server_id = :server_id;

-- name: db_wrong_folder_add(int server_id, text path)
INSERT OR IGNORE INTO wrong_folders VALUES (:server_id, :path);
