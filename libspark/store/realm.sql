-- The lab's own Kerberos realm.

-- A node can show the tickets of only one realm, so all servers that have a realm have the same.
-- define: LABS_REALM
(SELECT realm FROM servers JOIN hosts USING (id) WHERE realm NOTNULL AND removed_at IS NULL);

-- name: db_realm_of_servers() -> text
SELECT {LABS_REALM};

-- name: db_servers_choose_realm(text realm)
UPDATE servers SET realm = ifnull({LABS_REALM}, :realm) WHERE realm IS NULL AND (security != 'sys'
    OR id IN (SELECT server_id FROM exports WHERE security != 'sys' AND removed_at IS NULL));

-- name: db_server_choose_own_realm(int id)
UPDATE servers SET realm = ifnull({LABS_REALM}, 'lab') WHERE id = :id;

-- name: db_servers_follow_realm(int id) -> journal server.set
UPDATE servers SET realm = (SELECT realm FROM servers WHERE id = :id)
WHERE realm != (SELECT realm FROM servers WHERE id = :id) AND id IN (SELECT id FROM current_servers)
RETURNING {HOST_NAME(servers.id)}, 'realm: now ' || realm;

-- name: db_server_choose_security(int id)
UPDATE servers SET security_is_chosen = true WHERE id = :id;

-- name: db_server_security(int id) -> server_security_row(text name, text backend, text security,
--   text realm)
SELECT name, backend, security, ifnull(realm, {LABS_REALM}) FROM hosts JOIN servers USING (id) WHERE id = :id;

-- name: db_realm_lacks_secret() -> bool
SELECT true FROM servers WHERE realm = 'lab' AND NOT EXISTS (SELECT 1 FROM secrets.realm);

-- name: db_realm_set_secret(text secret)
INSERT INTO secrets.realm VALUES (1, :secret);

-- name: db_realm_secret() -> text
SELECT secret FROM secrets.realm;

-- The time is in the names of its principals, so no backup can bring a used one round again.
-- name: db_node_void_keys(int id)
UPDATE nodes SET keys_since = max(now(), keys_since + 1, installed_at + 1) WHERE id = :id;

-- name: db_node_rotate_keys(int id) -> journal keytab.rotate
UPDATE hosts SET keys_rotated_at = now() WHERE id = :id;
UPDATE nodes SET key_version = key_version + 1 WHERE id = :id
RETURNING {HOST_NAME(:id)}, 'version ' || key_version || ' in the lab''s realm';

-- name: db_node_raise_keys(int id, int version)
UPDATE nodes SET key_version = :version WHERE id = :id;

-- name: db_servers_rotate_keys(bool keeps_previous) -> journal keytab.rotate
UPDATE lab SET key_version = key_version + 1, keeps_previous_key = :keeps_previous;
UPDATE hosts SET keys_rotated_at = now()
WHERE removed_at IS NULL AND id IN (SELECT id FROM servers WHERE realm = 'lab')
RETURNING name, 'version ' || (SELECT key_version FROM lab) || ' in the lab''s realm';

-- name: db_servers_raise_keys(int version, bool keeps_previous)
UPDATE lab SET key_version = :version, keeps_previous_key = :keeps_previous
WHERE key_version < :version;

-- define: KEYS_ISSUED_AT
max(ifnull(keys_rotated_at, 0), ifnull(enrolled_at, 0), ifnull(keys_since, 0));
-- name: db_realm_keys_issued_at(int id) -> int
SELECT {KEYS_ISSUED_AT} FROM hosts LEFT JOIN nodes USING (id) WHERE id = :id;

-- name: db_realm_keytab_show(text principal, int id) -> json
SELECT name AS host, kind, :principal AS principal,
    iif(applied_generation < wanted_generation, 'owed', 'issued') AS state,
    nullif({KEYS_ISSUED_AT}, 0) AS "issued_at@"
FROM hosts LEFT JOIN nodes USING (id) WHERE id = :id;

-- name: db_realm_host_or_server_is_pending(int id) -> bool
SELECT true FROM pending_hosts WHERE NOT removed AND (id = :id OR kind = 'server');
