-- The accounts and groups that hosts have of their own.

-- Whether the digest is a new one.
-- name: db_host_set_accounts_digest(int id, text digest) -> bool
UPDATE hosts SET accounts_digest = :digest WHERE id = :id AND accounts_digest IS NOT :digest
RETURNING true;

-- A report starts by marking the accounts, and ends by deleting those that are still marked.
-- name: db_host_accounts_mark(int host_id)
DELETE FROM host_groups WHERE host_id = :host_id;
UPDATE host_accounts SET privileged = -1 WHERE host_id = :host_id;

-- name: db_host_accounts_delete_marked(int host_id)
DELETE FROM host_accounts WHERE host_id = :host_id AND privileged = -1;

-- With another uid it is another account. Of two with one login, the first counts.
-- name: db_host_account_add(int host_id, text login, int uid, bool privileged, bool admitted)
INSERT INTO host_accounts (host_id, login, uid, privileged, admitted)
VALUES (:host_id, substr(:login, 1, 64), nullif(:uid, -1), :privileged, :admitted)
ON CONFLICT DO UPDATE SET uid = excluded.uid, privileged = :privileged,
    admitted = :admitted OR admitted AND uid IS excluded.uid,
    accepted = accepted AND uid IS excluded.uid
WHERE privileged = -1;

-- A host names a group twice if it is the private one of an account.
-- name: db_host_group_add(int host_id, text name, int gid)
INSERT INTO host_groups (host_id, name, gid) VALUES (:host_id, substr(:name, 1, 64), :gid)
ON CONFLICT DO UPDATE SET is_private = true;

-- name: db_account_clashes() -> all account_clash_row(text hosts, text login, int uid,
--   text local_login, int local_uid)
SELECT group_concat(host), login, uid, local_login, local_uid FROM account_clashes
GROUP BY login, local_login, local_uid;

-- name: db_directory_gid_clashes() -> all directory_gid_clash_row(text hosts, int gid, text account,
--   text logins)
SELECT group_concat(DISTINCT host), gid, local_name, group_concat(DISTINCT login) FROM gid_clashes
WHERE directory_id NOTNULL AND kind = 'node' AND is_private GROUP BY gid, local_name;

-- Whether a login manages the host h. The machine's other role may have made sparklab's own account.
-- define: MANAGES
($1 IS h.ssh_user OR $1 = 'sparklab' AND EXISTS (SELECT 1 FROM hosts m
    WHERE m.machine = h.machine AND m.has_own_account AND (m.removed_at IS NULL OR m.kind != h.kind)));

-- The accounts of a node, or with 0 of all nodes, that are privileged or resemble a user.
-- name: db_notable_accounts(int node_id) -> all notable_account_row(int node_id, text node,
--   text login, bool is_manager, bool privileged, bool accepted, bool has_others_uid)
SELECT h.id, name, login, {MANAGES(login)}, privileged, accepted,
    EXISTS (SELECT 1 FROM users u WHERE u.uid = a.uid AND u.login != a.login
        AND (EXISTS (SELECT 1 FROM exports WHERE security = 'sys' AND removed_at IS NULL)
            OR NOT EXISTS (SELECT 1 FROM users_accounts o WHERE (o.user_id, o.host_id) = (u.id, h.id))))
FROM (SELECT * FROM host_accounts WHERE privileged AND NOT accepted AND login != 'root'
    UNION ALL SELECT * FROM namesake_accounts WHERE NOT privileged) a
CROSS JOIN hosts h ON h.id = host_id AND kind = 'node' AND removed_at IS NULL
WHERE :node_id IN (0, h.id) ORDER BY h.id, login;

-- name: db_host_account_accept(int host_id, text login) -> journal node.accept-admin
UPDATE host_accounts SET accepted = true WHERE host_id = :host_id AND login = :login
RETURNING {HOST_NAME(:host_id)}, login;

-- A server's come first.
-- name: db_namesakes(text login) -> all namesake_row(int host_id, text host, int uid,
--   bool is_administrator, bool is_on_server)
SELECT host_id, host, uid, is_administrator, is_on_server FROM personal_accounts
WHERE login = :login ORDER BY is_on_server DESC, host_id;

-- name: db_servers_without_own_keys() -> all keyless_server_row(text name, bool is_campus)
SELECT name, realm IS 'campus' FROM servers_without_own_keys ORDER BY name;

-- name: db_user_clashes(text login) -> all user_clash_row(text host, text login, int uid)
SELECT host, local_login, local_uid FROM account_clashes WHERE login = :login ORDER BY host_id;

-- name: db_user_assume_accounts(int id) -> journal user.set
UPDATE users SET administers_hosts = true WHERE id = :id AND administers_hosts IS NULL
RETURNING login, 'is the administrator of that name on the hosts';

-- name: db_user_confirm_accounts(int id, text login) -> journal user.set
INSERT INTO confirmed_accounts SELECT :id, host_id, uid FROM personal_accounts WHERE login = :login
ON CONFLICT DO NOTHING
RETURNING :login, format('has the local account with uid %d on %s', uid, {HOST_NAME(host_id)});

-- The user's own accounts on nodes.
-- name: db_user_accounts(int id) -> all user_account_row(text host, bool is_assumed, bool is_manager)
SELECT n.name, ifnull(is_assumed, false), u.login IS n.ssh_user
FROM users u CROSS JOIN host_accounts a ON a.login = u.login JOIN current_nodes n ON n.id = a.host_id
LEFT JOIN users_accounts o ON (o.user_id, o.host_id) = (u.id, n.id)
WHERE u.id = :id AND (a.uid = u.uid OR o.user_id NOTNULL);
