-- Where homes and exports live, and the addresses between which nodes mount.

-- What a home counts for: its quota, or a nominal size, so that empty homes spread too.
-- define: HOME_WEIGHT
coalesce(nullif({HOME_LIMIT(bytes, :default_quota)}, 0), 1 << 30);

-- name: db_unplaced_homes(int default_quota) -> all unplaced_home_row(int user_id, int weight)
SELECT id, {HOME_WEIGHT} FROM recent_users CROSS JOIN users USING (id) JOIN home_quotas ON user_id = id
WHERE server_id IS NULL AND EXISTS (SELECT 1 FROM current_servers) ORDER BY id;

-- Room is what is neither used nor promised. A server that has not told its size comes last.
-- With one server there is no choice, so nothing is added up.
-- name: db_server_rooms(int default_quota) -> all server_room_row(int server_id, int bytes)
SELECT id, CAST(ifnull(min(free_bytes, size_bytes -
    (SELECT total({HOME_WEIGHT}) FROM recent_users CROSS JOIN current_users USING (id)
     JOIN home_quotas ON user_id = id
     WHERE (SELECT count(*) FROM current_servers) > 1 AND server_id = s.id
        AND state IN ('active', 'suspended'))), -1e18) AS INTEGER)
FROM current_servers s ORDER BY id;

-- name: db_home_place(int user_id, int server_id)
UPDATE users SET server_id = :server_id WHERE id = :user_id;

-- name: db_exports_place()
UPDATE exports AS e SET server_id = s.id, path = coalesce(e.path, s.root || '/share/' || e.name)
FROM (SELECT id, root FROM current_servers ORDER BY id LIMIT 1) s
WHERE e.server_id IS NULL AND e.removed_at IS NULL;

-- name: db_targets() -> all target_row(int id, int server_id, text address, text subnet, int nodes)
SELECT t.id, server_id, t.address, t.address || '/' || prefix,
    (SELECT count(*) FROM node_targets WHERE target_id = t.id)
FROM targets t JOIN current_servers s ON s.id = server_id ORDER BY t.id;

-- name: db_nodes_without_storage_address() -> ints
SELECT id FROM current_nodes WHERE storage_address IS NULL AND enrolled_at;

-- The management address comes last. One that several nodes have, as a container bridge's is, names
-- none of them.
-- name: db_node_free_addresses(int id) -> all free_address_row(text address, bool is_management)
SELECT a.address, a.address IS h.peer_address FROM host_addresses a JOIN hosts h ON h.id = a.host_id
WHERE h.id = :id AND a.address NOT IN (SELECT address FROM storage_addresses WHERE {OPEN})
    AND NOT EXISTS (SELECT 1 FROM host_addresses o JOIN current_nodes n ON n.id = o.host_id
        WHERE o.address = a.address AND n.id != :id)
ORDER BY 2, a.rowid;

-- name: db_storage_paths() -> all storage_path_row(int node_id, text node, text address,
--   int server_id, text server, int target_id)
SELECT n.id, n.name, n.storage_address, s.id, s.name, t.target_id
FROM current_nodes n JOIN current_servers s
LEFT JOIN node_targets t ON t.node_id = n.id AND t.server_id = s.id
WHERE n.storage_address IS NOT NULL ORDER BY n.id;

-- name: db_node_target_set(int node_id, int server_id, int target_id)
REPLACE INTO node_targets VALUES (:node_id, :server_id, :target_id);

-- name: db_login_group_is_due() -> bool
SELECT {HIGHEST('login_group')} = 0 AND EXISTS (SELECT 1 FROM hosts WHERE enrolled_at);

-- name: db_login_group_set(int gid)
UPDATE counters SET highest = :gid WHERE name = 'login_group';
