-- What doctor, metrics and inventories read, and what is kept of their observations.

-- name: db_host_set_unreachable(int id, bool unreachable)
UPDATE hosts SET unreachable = :unreachable WHERE id = :id AND unreachable != :unreachable;
-- name: db_findings_clear(int host_id)
DELETE FROM findings WHERE host_id = :host_id;
-- name: db_finding_add(int host_id, text check, text status, text detail, text fix)
INSERT INTO findings VALUES (:host_id, :check, :status, :detail, :fix, now());
-- name: db_server_reset_usage(int id, int size_bytes, int free_bytes)
UPDATE servers SET size_bytes = :size_bytes, free_bytes = :free_bytes WHERE id = :id;
DELETE FROM full_folders WHERE server_id = :id;
-- name: db_full_folder_add(int server_id, text kind, text name, int percent)
INSERT INTO full_folders VALUES (:server_id, :kind, :name, min(:percent, 999));

-- name: db_target_use(int server_id) -> all target_use_row(text address, int nodes, bool is_ssh)
SELECT t.address, (SELECT count(*) FROM node_targets JOIN current_nodes n ON n.id = node_id
    WHERE target_id = t.id), t.address IN (h.address, h.peer_address)
FROM targets t JOIN hosts h ON h.id = server_id WHERE server_id = :server_id ORDER BY t.id;
-- Not those whom the administrator has let keep another uid.
-- name: db_users_with_directory_uid() -> ints
SELECT id FROM users WHERE directory_id IS NOT NULL
    AND id NOT IN (SELECT user_id FROM conflicts WHERE kind = 'new-uid' AND accepted) ORDER BY id;
-- name: db_host_known_admins(int id) -> texts
SELECT login FROM host_accounts JOIN hosts h ON h.id = host_id
WHERE h.id = :id AND (accepted OR {MANAGES(login)})
UNION SELECT 'root' UNION SELECT ssh_user FROM hosts WHERE id = :id;
-- name: db_quotas_set_any_limit() -> bool
SELECT EXISTS (SELECT 1 FROM quotas WHERE bytes > 0 OR files > 0);
-- The folders that sparklab made for exports that are gone keep their files. They come last.
-- name: db_server_lab_folders(int id, text homes, text root, text archive)
--   -> all lab_folder_row(text path, bool is_removed)
SELECT :homes, false
UNION ALL SELECT path, false FROM exports WHERE server_id = :id AND removed_at IS NULL
UNION ALL VALUES (:root || '/share', false), (:root || '/archive', false),
    (nullif(:archive, ''), false)
UNION ALL SELECT path, false FROM archives JOIN users ON id = user_id
    WHERE server_id = :id AND phase != 'purged'
UNION ALL SELECT path, true FROM exports WHERE server_id = :id AND removed_at AND NOT adopted;
-- name: db_node_mac(int id) -> text
SELECT mac FROM nodes WHERE id = :id;
-- name: db_export_quota_bytes(int id) -> int
SELECT bytes FROM export_quotas WHERE export_id = :id;

-- For each metric: its labels and its value.
-- name: db_metric_collections() -> json
SELECT name AS host, kind, coalesce(covered, 0) / 1000 AS value
FROM hosts h JOIN trail.cursors ON host_id = h.id WHERE feed = 'log' AND removed_at IS NULL;
-- name: db_metric_sync() -> json
SELECT coalesce(synced_at, 0) / 1000 AS value FROM lab;
-- name: db_metric_users() -> json
SELECT column1 AS state,
    (SELECT count(*) FROM user_states WHERE state = column1 AND {OPEN}) AS value
FROM (VALUES ('active'), ('suspended'), ('removed'), ('archived'), ('purged'));
-- name: db_metric_pending() -> json
SELECT name AS host, kind, applied_generation < wanted_generation AS value
FROM hosts WHERE removed_at IS NULL UNION SELECT label, kind, 1 FROM leaving_hosts;
-- name: db_metric_doctor_time() -> json
SELECT found_at / 1000 AS value FROM current_findings ORDER BY found_at LIMIT 1;
-- name: db_metric_findings() -> json
SELECT host, kind, name AS "check",
    CASE status WHEN 'ok' THEN 0 WHEN 'skip' THEN 1 WHEN 'warn' THEN 2 ELSE 3 END AS value
FROM current_findings;
-- name: db_metric_bench() -> json
SELECT report ->> 'passed' AS value FROM bench_runs
WHERE id = (SELECT max(id) FROM bench_runs) AND value IS NOT NULL;
