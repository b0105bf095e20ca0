-- Servers and nodes.

-- name: db_host(int id) -> host_row(int id, text name, bool is_server, text address,
--   bool is_enrolled, bool is_removed)
SELECT id, name, kind = 'server', address, enrolled_at NOTNULL, removed_at NOTNULL
FROM hosts WHERE id = :id;

-- The last host of this kind and name, if it has been removed.
-- name: db_host_find_removed(text kind, text name) -> int
SELECT id FROM hosts WHERE id = (SELECT max(id) FROM hosts WHERE kind = :kind AND name = :name)
    AND removed_at IS NOT NULL;

-- Gives the id if it still has sparklab's files, and is not back in the lab under another name.
-- name: db_host_if_due_for_cleaning(int id) -> ints
SELECT id FROM hosts h WHERE id = :id AND enrolled_at AND cleaned_at IS NULL AND NOT EXISTS
    (SELECT 1 FROM hosts WHERE kind = h.kind AND machine = h.machine AND removed_at IS NULL);

-- name: db_host_insert(text kind, text name, text address) -> int
INSERT INTO hosts (kind, name, address) VALUES (:kind, :name, :address) RETURNING id;

-- name: db_host_mark_removed(int id, text action, text detail) -> journal :action
DELETE FROM node_targets WHERE :id IN (node_id, server_id);
UPDATE hosts SET removed_at = now() WHERE id = :id RETURNING name, :detail;

-- define: HOST_CONTACT
ssh_user, ssh_port, ssh_host, ssh_proxy, ssh_proxy_user, host_key, enrolled_at AS "enrolled_at@",
    contacted_at AS "contacted_at@", trouble, fingerprint(host_key) AS host_key_fingerprint;

-- name: db_node_insert(int id, text mac) -> journal node.add
INSERT INTO nodes (id, mac) VALUES (:id, :mac)
RETURNING {HOST_NAME(:id)}, (SELECT address FROM hosts WHERE id = :id) || ifnull(', ' || mac, '');

-- name: db_host_login(int id) -> host_login_row(text ssh_user, int ssh_port, bool is_enrolled)
SELECT ssh_user, ssh_port, enrolled_at NOTNULL FROM hosts WHERE id = :id;

-- name: db_node_network(int id) -> node_network_row(text name, text address, text peer_address,
--   text mac, text storage_address, bool has_prefix, text storage_interface, int mtu)
SELECT name, address, peer_address, mac, storage_address, storage_prefix NOTNULL,
    storage_interface, mtu FROM current_nodes WHERE id = :id;

-- name: db_nodes_shared_address() -> shared_address_row(text address, text nodes)
SELECT value, group_concat(name, ' and ')
FROM (SELECT name, lower(address) AS value FROM current_nodes
    UNION SELECT name, storage_address FROM current_nodes UNION SELECT name, mac FROM current_nodes)
WHERE value IS NOT NULL GROUP BY value HAVING count(*) > 1 LIMIT 1;

-- name: db_node_is_booting_installer(int id) -> bool
SELECT 1 FROM reimages WHERE node_id = :id AND finished_at IS NULL AND method = 'pxe'
    AND step IN ('reboot', 'install') AND failure IS NULL;

-- name: db_node_set_quarantined(int id, bool quarantined, text action) -> journal :action
UPDATE nodes SET quarantined = :quarantined WHERE id = :id AND quarantined != :quarantined
RETURNING {HOST_NAME(:id)}, '';

-- name: db_node_assignments(int node_id) -> all node_assignment_row(int user_id, text login,
--   text node, bool sudo)
SELECT user_id, {USER_LOGIN}, {NODE_NAME}, sudo
FROM assignments WHERE node_id = :node_id AND {OPEN};

-- The caller adds `admins`, the unaccepted accounts apart from the user's.
-- `server` is the same machine.
-- name: db_owner_facts(int node_id, int user_id) -> owner_facts_row(text node, bool is_owner,
--   bool had_root, text root_holder, text admins, text server)
SELECT name,
    EXISTS (SELECT 1 FROM assignments WHERE node_id = h.id AND user_id = :user_id AND {OPEN}),
    EXISTS (SELECT 1 FROM root_holders WHERE node_id = :node_id AND user_id = :user_id),
    (SELECT {USER_LOGIN} FROM root_holders WHERE node_id = :node_id),
    NULL,
    (SELECT name FROM current_servers WHERE machine = h.machine)
FROM hosts h WHERE id = :node_id;

-- The caller puts policy's answers in `state` and `closed_because`, and drops `id`.
-- define: NODE_FIELDS
SELECT id, name, address, storage_address,
    (SELECT json_group_array({POOL_NAME}) FROM pool_nodes WHERE node_id = n.id AND {OPEN})
        AS "pools*",
    (SELECT json_group_array({USER_LOGIN}) FROM assignments WHERE node_id = n.id AND {IN_FORCE})
        AS "owners*",
    state, pending AS "pending?", mac, serial, vendor,
    (SELECT min(ends_at) FROM assignments WHERE node_id = n.id AND {IN_FORCE}) AS "until@";

-- name: db_node_list(int pool_id) -> json
{NODE_FIELDS} FROM current_nodes n
WHERE NOT :pool_id OR id IN (SELECT node_id FROM pool_nodes WHERE pool_id = :pool_id AND {OPEN})
ORDER BY rtrim(name, '0123456789'), length(name), name;

-- name: db_node_show(int id) -> json
{NODE_FIELDS}, NULL AS closed_because, transport, storage_interface, mtu,
    (SELECT max(sudo) FROM assignments WHERE node_id = :id AND {IN_FORCE}) AS "sudo?",
    (SELECT json_group_array(t.address) FROM node_targets JOIN targets t ON t.id = target_id
     WHERE node_id = :id) AS "targets*",
    (SELECT json_group_array(kind) FROM node_holds WHERE node_id = :id AND {OPEN}) AS "holds*",
    NULL AS unaccepted_accounts,
    (SELECT json_group_array(format('serial %s, MAC %s, until %s', ifnull(serial, 'unknown'),
        ifnull(mac, 'unknown'), time_text(replaced_at))) FROM former_units WHERE node_id = :id)
        AS "former_units*",
    method AS reimage_method, step AS reimage_step, failure AS reimage_failure,
    nullif(installed_at, 0) AS "reinstalled_at@", {HOST_CONTACT}
FROM current_nodes n
LEFT JOIN (SELECT method, step, failure FROM reimages WHERE node_id = :id AND finished_at IS NULL)
WHERE id = :id;

-- name: db_node_is_open_to_everyone(int id) -> bool
SELECT 1 FROM pool_nodes n JOIN pool_groups g USING (pool_id)
WHERE node_id = :id AND pool_id = 1 AND group_id = 1 AND n.{OPEN} AND g.{OPEN};

-- name: db_pool_list() -> list
SELECT * FROM (SELECT name,
    (SELECT json_group_array({NODE_NAME}) FROM pool_nodes WHERE pool_id = p.id AND {OPEN})
        AS "nodes*",
    (SELECT json_group_array({GROUP_NAME}) FROM pool_groups WHERE pool_id = p.id AND {OPEN})
        AS "groups*"
    FROM pools p)
WHERE "nodes*" != '[]' OR "groups*" != '[]' ORDER BY name;

-- name: db_server_insert(int id, text backend, text root, text transport, text quota_backend,
--   text security) -> journal server.add
INSERT INTO servers (id, backend, root, transport, quota_backend, security)
VALUES (:id, :backend, :root, :transport, :quota_backend, :security)
RETURNING {HOST_NAME(:id)},
    (SELECT ifnull(address, 'this machine') FROM hosts WHERE id = :id) || ':' || root;

-- name: db_server_setup(int id) -> server_setup_row(text name, text address, text backend,
--   text root, text transport, text exports_file, bool has_custom_settings, text homes,
--   text share, text quota_backend)
SELECT name, address, backend, root, transport, exports_file,
    coalesce(template, check_command, reload_command) NOTNULL, homes, root || '/share',
    quota_backend
FROM current_servers WHERE id = :id;

-- A NULL address is this machine.
-- name: db_server_with_address(text address) -> int
SELECT id FROM current_servers WHERE address IS :address;

-- name: db_server_homes(int id) -> server_homes_row(int count, text copy_of)
SELECT count(*), (SELECT login FROM users WHERE copy_on = :id)
FROM current_users WHERE server_id = :id AND state != 'removed';

-- name: db_server_drop_homes(int id)
UPDATE users SET copy_on = NULL, moving_to = NULL WHERE :id IN (copy_on, server_id);
UPDATE users SET server_id = NULL WHERE server_id = :id;

-- define: SERVER_FIELDS
SELECT name, address, address IS NULL AS "local?", backend, root,
    (SELECT json_group_array(address || '/' || prefix) FROM targets WHERE server_id = s.id)
        AS "targets*",
    transport, quota_backend, security, (SELECT realm FROM servers WHERE id = s.id) AS realm,
    pending AS "pending?";

-- name: db_server_list() -> list
{SERVER_FIELDS} FROM current_servers s ORDER BY name;

-- name: db_server_show(int id) -> object
{SERVER_FIELDS}, mount_point, (SELECT count(*) FROM users WHERE server_id = :id) AS homes,
    (SELECT json_group_array(name) FROM exports WHERE server_id = :id AND removed_at IS NULL)
        AS "exports*",
    exports_file, check_command, reload_command, {HOST_CONTACT}
FROM current_servers s WHERE id = :id;
