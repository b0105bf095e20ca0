-- The records as they stood at :time; see model_load.c. A query named _for_one serves a model
-- of one user, at the present, and one named _among a model of those whose ids are in the JSON array
-- :ids. Each query binds the time, so that redo.h repeats none of them.

-- define: HELD
valid_from <= :time AND (valid_to IS NULL OR valid_to > :time);
-- define: LISTED
(SELECT value FROM json_each(:ids));
-- define: LASTS
($1 IS NULL OR $1 > :time);
-- define: SECURITY_THEN
(SELECT security FROM (SELECT f.security, valid_to FROM former_security f
    WHERE owner_table = '$1' AND owner_id = $1.id AND valid_to > :time
    UNION ALL SELECT $1.security, NULL) ORDER BY valid_to NULLS LAST LIMIT 1);

-- name: db_model_lab(int time) -> model_lab_row(int time, text lab_id, int generation,
--   int login_gid, int key_version, bool keeps_previous_key)
SELECT :time, lab_id, generation, {HIGHEST('login_group')}, key_version, keeps_previous_key FROM lab;

-- Servers come first.
-- name: db_model_hosts(int time) -> all model_host_row(int id, text name, text address, int port,
--   text ssh_user, text host_key, text machine, text wanted_digest, int wanted_generation,
--   int applied_generation, text transport, text backend, text root, text homes, text mount_point,
--   text homes_mount_point, text security, text quota_backend, text template, text exports_file,
--   text check, text reload, text state, text storage_address, text storage_interface,
--   int storage_prefix, int mtu, int handover, bool awaits_address, bool has_unknown_accounts,
--   bool in_maintenance, bool is_server, bool enrolled, bool has_error, bool unreachable,
--   bool has_own_realm, bool security_is_chosen, int key_version, int keys_since,
--   text alias, text proxy, text proxy_user, bool needs_openssh, bool has_own_account)
SELECT h.id, name, ifnull(ssh_host, h.address), ssh_port, ssh_user, host_key, machine, wanted_digest,
    wanted_generation, applied_generation, ifnull(servers.transport, n.transport), backend, root,
    homes, mount_point, homes_mount_point, {SECURITY_THEN(servers)}, quota_backend, template,
    exports_file, check_command, reload_command, state, a.address, storage_interface,
    storage_prefix, mtu, handover, awaits_address, accounts, maintenance AND state = 'reimaging',
    kind = 'server', enrolled_at NOTNULL, trouble NOTNULL, unreachable,
    realm = 'lab', security_is_chosen, key_version, max(keys_since, installed_at),
    iif(ssh_host NOTNULL, h.address, NULL), ssh_proxy, ssh_proxy_user, needs_openssh, has_own_account
FROM hosts h LEFT JOIN servers ON servers.id = h.id LEFT JOIN nodes n ON n.id = h.id
LEFT JOIN (SELECT node_id, state FROM node_states WHERE {HELD} GROUP BY 1) s ON s.node_id = h.id
LEFT JOIN (SELECT node_id, address FROM storage_addresses WHERE {HELD} GROUP BY 1) a
    ON a.node_id = h.id
LEFT JOIN (SELECT node_id, max(iif(kind = 'handover', id, 0)) AS handover,
        max(kind = 'address') AS awaits_address, max(kind = 'accounts') AS accounts,
        max(kind = 'maintenance') AS maintenance FROM node_holds WHERE {HELD} GROUP BY 1) o
    ON o.node_id = h.id
WHERE {LASTS(removed_at)} AND (kind = 'server' OR state NOTNULL) ORDER BY kind DESC, h.id;

-- name: db_model_targets(int time) -> all model_text_row(int id, text text)
SELECT server_id, address FROM targets WHERE :time NOTNULL ORDER BY id;

-- name: db_model_node_targets(int time) -> all model_target_row(int id, int server_id,
--   text address)
SELECT node_id, t.server_id, address FROM node_targets JOIN targets t ON t.id = target_id
WHERE :time NOTNULL;

-- define: MODEL_ACCOUNT
a.host_id, a.login, a.uid, a.admitted, ifnull((SELECT 1 + is_assumed FROM users_accounts o
    WHERE (o.host_id, o.login) = (a.host_id, a.login)), 0);
-- System accounts matter here only where a user has the same login. `link` is 1 for an account that
-- is confirmed as a user's, and 2 for one that is assumed to be.
-- name: db_model_accounts(int time) -> all model_account_row(int id, text login, int uid,
--   bool admitted, int link)
SELECT {MODEL_ACCOUNT} FROM host_accounts a WHERE uid >= 1000 AND :time NOTNULL
UNION SELECT host_id, login, uid, admitted, 0 FROM namesake_accounts WHERE uid < 1000 ORDER BY 1, 2;
-- name: db_model_accounts_for_one(int time, int user_id) -> all model_account_row
SELECT {MODEL_ACCOUNT} FROM users u CROSS JOIN host_accounts a
WHERE u.id = :user_id AND a.uid NOTNULL AND (a.login = u.login OR a.uid = u.uid) AND :time NOTNULL;

-- The directory's name for a primary group, or else the login of the user whose own it is. No two
-- gids get the same name: the directory's groups go first, and of those the lowest.
-- define: GROUP_OF_USER
coalesce(
    (SELECT g.name FROM group_names g WHERE g.gid = users.gid
        AND g.gid = (SELECT min(o.gid) FROM group_names o WHERE o.name = g.name)),
    (SELECT u.login FROM users u WHERE u.uid = users.gid AND u.gid = u.uid
        AND NOT EXISTS (SELECT 1 FROM group_names o WHERE o.name = u.login)));
-- define: MODEL_USERS
SELECT id, uid, gid, project_id, login, name, iif(s.ends_at <= :time, 'removed', state), server_id,
    starts_at, s.ends_at, {GROUP_OF_USER} FROM users JOIN user_states s ON id = user_id;
-- name: db_model_users(int time) -> all model_user_row(int id, int uid, int gid, int project_id,
--   text login, text name, text state, int server_id, int starts_at, int ends_at,
--   text group_name)
{MODEL_USERS} WHERE {HELD} ORDER BY id;
-- name: db_model_users_among(int time, text ids) -> all model_user_row
{MODEL_USERS} WHERE {HELD} AND id IN {LISTED} ORDER BY id;
-- name: db_model_users_for_one(int time, int user_id) -> all model_user_row
{MODEL_USERS} WHERE {OPEN}
    AND id IN (SELECT :user_id UNION SELECT user_id FROM assignments WHERE {OPEN}) ORDER BY id;

-- Besides the recent ones, hosts must know those who have a local account or its uid, and those
-- whose ids lie among the subordinate ones.
-- name: db_model_known_users(int time, int first_subid) -> ints
SELECT id FROM recent_users WHERE :time NOTNULL
UNION ALL SELECT id FROM namesake_accounts CROSS JOIN users USING (uid)
UNION ALL SELECT user_id FROM confirmed_accounts
UNION ALL SELECT id FROM users WHERE uid >= :first_subid
UNION ALL SELECT id FROM users WHERE gid >= :first_subid;

-- name: db_model_former_logins(int time) -> all model_text_row
SELECT user_id, login FROM former_logins WHERE valid_to <= :time ORDER BY valid_to DESC;

-- Only the recent users can log in.
-- name: db_model_ssh_keys(int time) -> all model_text_row
SELECT DISTINCT user_id, public_key FROM ssh_keys
WHERE user_id IN (SELECT id FROM recent_users) AND :time NOTNULL ORDER BY 1, 2;

-- name: db_model_passwords(int time) -> all model_text_row
SELECT id, hash FROM recent_users CROSS JOIN users USING (id) CROSS JOIN secrets.passwords USING (uid)
WHERE :time NOTNULL;

-- name: db_model_groups(int time) -> all model_group_row(int id, text name, int ends_at)
SELECT id, name, ends_at FROM groups LEFT JOIN group_periods ON group_id = id AND {HELD}
WHERE {LASTS(removed_at)} ORDER BY id;

-- define: MODEL_MEMBERSHIPS
SELECT user_id, group_id, role = 'staff', ends_at FROM memberships
WHERE {LASTS(ends_at)} AND group_id NOT IN
    (SELECT group_id FROM group_periods WHERE {HELD} AND (starts_at > :time OR ends_at <= :time));
-- name: db_model_memberships(int time) -> all model_membership_row(int id, int group_id,
--   bool is_staff, int ends_at)
{MODEL_MEMBERSHIPS} AND {HELD};
-- name: db_model_memberships_among(int time, text ids) -> all model_membership_row
{MODEL_MEMBERSHIPS} AND {HELD} AND user_id IN {LISTED};
-- name: db_model_memberships_for_one(int time, int user_id) -> all model_membership_row
{MODEL_MEMBERSHIPS} AND {OPEN} AND user_id = :user_id;

-- name: db_model_pools(int time) -> all model_text_row
SELECT id, name FROM pools WHERE :time NOTNULL ORDER BY id;

-- name: db_model_pool_groups(int time) -> all model_link_row(int id, int other_id)
SELECT pool_id, group_id FROM pool_groups WHERE {HELD} ORDER BY 2;

-- name: db_model_node_pools(int time) -> all model_link_row
SELECT node_id, pool_id FROM pool_nodes WHERE {HELD} ORDER BY 2;

-- name: db_model_owners(int time) -> all model_owner_row(int id, int user_id, bool sudo,
--   int starts_at, int ends_at, int group_id)
SELECT node_id, user_id, sudo, starts_at, ends_at, group_id
FROM assignments WHERE {HELD} ORDER BY 2;

-- The last course of each export, and the last time at which it was one.
-- define: LAST_COURSES
(SELECT export_id, group_id, max(id), min(:time, ifnull(valid_to - 1, :time)) AS last FROM courses
 WHERE valid_from <= :time AND export_id IN (SELECT id FROM exports WHERE {LASTS(removed_at)})
 GROUP BY 1);

-- name: db_model_exports(int time) -> all model_export_row(int id, text name, text kind,
--   int server_id, text path, text security, bool adopted, bool audited, int project_id,
--   int reader_gid, int writer_gid, bool has_hand_in, int course_id)
SELECT id, name, kind, server_id, path, {SECURITY_THEN(exports)}, adopted, audited, project_id,
    reader_gid, writer_gid, export_id NOTNULL, iif(last = :time, group_id, 0)
FROM exports LEFT JOIN {LAST_COURSES} ON export_id = id WHERE {LASTS(removed_at)} ORDER BY id;

-- Those of a course that has ended are the ones that it had last.
-- define: MODEL_STUDENTS
SELECT export_id, user_id FROM {LAST_COURSES} JOIN memberships USING (group_id)
WHERE valid_from <= last AND ifnull(valid_to > last, true) AND ifnull(ends_at > last, true) AND $1
GROUP BY 1, 2 HAVING max(role) != 'staff';
-- name: db_model_students(int time) -> all model_link_row
{MODEL_STUDENTS(true)};
-- name: db_model_students_among(int time, text ids) -> all model_link_row
{MODEL_STUDENTS(user_id IN (SELECT value FROM json_each(:ids)))};
-- name: db_model_students_for_one(int time, int user_id) -> all model_link_row
{MODEL_STUDENTS(user_id = :user_id)};

-- name: db_model_node_grants(int time) -> all model_link_row
SELECT export_id, node_id FROM node_grants WHERE {HELD};

-- name: db_model_grants(int time) -> all model_grant_row(int id, int group_id, int user_id,
--   bool writable, bool staff_only, int ends_at)
SELECT export_id, group_id, user_id, mode = 'rw', role NOTNULL, ends_at FROM grants
WHERE {HELD} AND {LASTS(ends_at)};
