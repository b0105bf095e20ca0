-- What the first contact with a host finds out.

-- name: db_host_enroll(int id, text action, text ssh_user, int port, text host_key,
--   text fingerprint, text machine, text peer_address, bool has_own_account) -> journal :action
UPDATE hosts SET peer_address = nullif(:peer_address, '') WHERE id = :id;
DELETE FROM host_addresses WHERE host_id = :id;
UPDATE hosts SET ssh_user = :ssh_user, ssh_port = nullif(:port, 0), host_key = :host_key,
    machine = :machine, has_own_account = :has_own_account, enrolled_at = now()
WHERE id = :id AND (enrolled_at IS NULL OR (ssh_user, ssh_port, host_key, machine, has_own_account)
    IS NOT (:ssh_user, nullif(:port, 0), :host_key, :machine, :has_own_account))
RETURNING name, coalesce('as ' || iif(has_own_account, 'sparklab, through ', '') || ssh_user
    || ', host key ' || :fingerprint, 'this machine');

-- name: db_host_set_route(int id, text action, text address, text proxy, text proxy_user,
--   bool needs_openssh) -> journal :action
UPDATE hosts SET needs_openssh = :needs_openssh WHERE id = :id;
UPDATE hosts SET ssh_host = nullif(:address, address), ssh_proxy = :proxy, ssh_proxy_user = :proxy_user
WHERE id = :id AND (ssh_host, ssh_proxy, ssh_proxy_user) IS NOT (nullif(:address, address), :proxy, :proxy_user)
RETURNING name, 'reached at ' || :address || ifnull(', through a proxy that runs as ' || :proxy_user, '');

-- name: db_host_add_own_address(int id, text address)
INSERT OR IGNORE INTO host_addresses VALUES (:id, :address);

-- What the records know of the machine with this mark, when it is enrolled as the host `id`.
-- name: db_machine(text machine, int id) -> machine_row(text other_server, text other_node,
--   bool root_as_this, bool root_as_other, bool root_before_replacement)
SELECT (SELECT name FROM current_servers WHERE machine = :machine AND id != :id),
    (SELECT name FROM current_nodes WHERE machine = :machine AND id != :id),
    max(id = :id), max(id != :id),
    EXISTS (SELECT 1 FROM former_units WHERE tainted_machine = :machine)
FROM hosts WHERE machine = :machine AND id IN (SELECT node_id FROM root_holders);

-- From arming to the new host key, only the reimage knows which system is to be trusted.
-- name: db_node_awaits_system(int id) -> bool
SELECT true FROM reimages
WHERE node_id = :id AND finished_at IS NULL AND step IN ('arm', 'reboot', 'install', 'host-key');

-- Root that users had, trusted accounts and keytabs count no longer.
-- name: db_node_forget_system(int id, text name) -> journal node.reinstalled
DELETE FROM host_accounts WHERE host_id = :id;
UPDATE hosts SET accounts_digest = NULL WHERE id = :id;
UPDATE keytabs SET issued_at = NULL WHERE host_id = :id;
UPDATE nodes SET installed_at = now() WHERE id = :id RETURNING :name, '';

-- name: db_node_enroll_in_reimage(int id, text name) -> journal node.reimage-step
UPDATE reimages SET enrolled = true WHERE node_id = :id AND finished_at IS NULL;
UPDATE reimages SET step = 'configure', failure = NULL
WHERE node_id = :id AND finished_at IS NULL AND step NOT IN ('configure', 'verify', 'service')
RETURNING :name, 'enrolled by hand -> configure';

-- name: db_node_detect(int id, text serial, text vendor, text mac, text machine_id)
UPDATE nodes SET serial = ifnull(serial, :serial), vendor = ifnull(:vendor, vendor),
    mac = ifnull(mac, :mac) WHERE id = :id;
UPDATE hosts SET machine_id = :machine_id WHERE id = :id;

-- name: db_host_machine_ids() -> all machine_id_row(int host_id, text machine_id)
SELECT id, machine_id FROM hosts WHERE removed_at IS NULL AND host_key NOTNULL ORDER BY kind;

-- name: db_cloned_identities() -> texts
SELECT value FROM cloned_identities;

-- name: db_cloned_identity_add(text value)
INSERT OR IGNORE INTO cloned_identities VALUES (:value);

-- name: db_machine_renew_key(text machine, text old_key, text new_key)
UPDATE hosts SET host_key = :new_key WHERE machine = :machine AND host_key = :old_key;

-- Exports that were recorded before there was a server go to the first.
-- name: db_server_planned_folders(int id, text root) -> planned_folders_row(text homes, text exported)
SELECT ifnull((SELECT homes FROM servers WHERE id = :id), :root || '/home'),
    group_concat(path, char(10))
FROM (SELECT :root || '/share' AS path
    UNION ALL SELECT path FROM exports WHERE removed_at IS NULL AND ifnull(server_id, :id) = :id);

-- Fills a column that was neither given nor detected before.
-- define: DETECT
UPDATE servers SET $1 = :$1 WHERE id = :id AND $1 IS NULL
RETURNING {HOST_NAME(:id)}, '$1: ' || :$1;

-- name: db_server_detect(int id, text backend, text transport, text quota_backend,
--   text mount_point) -> journal server.detect
{DETECT(backend)};
{DETECT(transport)};
{DETECT(quota_backend)};
UPDATE servers SET mount_point = :mount_point WHERE id = :id;

-- name: db_server_uses_rdma(int id) -> bool
SELECT transport = 'rdma' FROM servers WHERE id = :id;

-- name: db_target_addresses(int server_id) -> texts
SELECT address FROM targets WHERE server_id = :server_id;

-- None unless every server has one, since a node has one storage address for all of them.
-- name: db_link_local_targets() -> texts
WITH firsts AS (SELECT (SELECT min(address) FROM targets
    WHERE server_id = s.id AND address LIKE '169.254.%') AS address FROM current_servers s)
SELECT address FROM firsts WHERE NOT EXISTS (SELECT 1 FROM firsts WHERE address IS NULL);

-- name: db_target_add(int server_id, text address, int prefix) -> journal server.add-target
INSERT INTO targets (server_id, address, prefix) VALUES (:server_id, :address, :prefix)
ON CONFLICT DO UPDATE SET prefix = :prefix WHERE prefix != :prefix
RETURNING {HOST_NAME(:server_id)}, address || '/' || prefix;

-- name: db_target_remove(int server_id, text address) -> journal server.remove-target
DELETE FROM targets WHERE server_id = :server_id AND address = :address
RETURNING {HOST_NAME(:server_id)}, address;
