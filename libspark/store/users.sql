-- Users.

-- That the number $1 is the gid of one of the lab's own groups.
-- define: IS_LAB_GID
(EXISTS (SELECT 1 FROM exports WHERE reader_gid = $1 OR writer_gid = $1)
    OR $1 = (SELECT highest FROM counters WHERE name = 'login_group'));

-- define: USER_ROWS
SELECT id, login, uid, gid, name, email, directory_id, state, by_hand, removed, suspended, disabled,
    ends_at, kept_at
FROM current_users;

-- name: db_user(int id) -> user_row(int id, text login, int uid, int gid, text name, text email,
--   text directory_id, text state, bool by_hand, bool removed, bool suspended, bool disabled,
--   int ends_at, int kept_at)
{USER_ROWS} WHERE id = :id;

-- name: db_user_named(text login) -> user_row
{USER_ROWS} WHERE login = :login;

-- Those who were matched earlier and kept their uid are included, for --reown.
-- name: db_users_to_migrate() -> all user_row
{USER_ROWS}
WHERE directory_id IS NULL OR id IN (SELECT user_id FROM conflicts WHERE kind = 'new-uid')
ORDER BY login;

-- define: UID_HOLDER
coalesce((SELECT id FROM users WHERE uid = :uid),
    (SELECT user_id FROM uid_changes WHERE new_uid = :uid AND done_at IS NULL));

-- Who has a number as their uid or is being given it, who had it once, and whose gid it is.
-- name: db_uid_use(int uid) -> uid_use_row(int holder_id, text holder, text former_holder,
--   text gid_holder, bool is_lab_gid)
SELECT {UID_HOLDER}, (SELECT login FROM users WHERE uid = :uid),
    (SELECT {USER_LOGIN} FROM uid_changes WHERE :uid IN (old_uid, new_uid)),
    (SELECT login FROM users WHERE gid = :uid AND uid != :uid), {IS_LAB_GID(:uid)};

-- name: db_user_insert(text login, int uid, int gid, text directory_id, int project_id) -> int
INSERT INTO users (login, uid, gid, directory_id, project_id)
VALUES (:login, :uid, :gid, :directory_id, :project_id) RETURNING id;

-- A roster or the directory fills in what is missing, and overrules nothing that was set by hand.
-- name: db_user_fill_in(int id, text name, text email, bool disabled)
UPDATE users SET name = iif(name = '', :name, name), email = iif(email = '', :email, email),
    disabled = disabled OR :disabled
WHERE id = :id;

-- Logins stay unique while several change at once, since no real one has a colon.
-- name: db_user_free_login(int id, text new_login) -> journal user.rename
INSERT INTO former_logins SELECT id, login, now() FROM users WHERE id = :id
RETURNING :new_login, 'was ' || login;
UPDATE users SET login = ':' || id, administers_hosts = NULL WHERE id = :id;

-- name: db_user_take_login(int id, text login)
UPDATE users SET login = :login WHERE id = :id;

-- The journal has a key's comment and last characters, and its fingerprint.
-- define: KEY_TAIL
'...' || substr($1, -60);
-- define: KEY_ENTRY
{USER_LOGIN}, {KEY_TAIL(public_key)} || ifnull(' (' || fingerprint(public_key) || ')', '');

-- name: db_user_keys(int id, text source) -> texts
SELECT public_key FROM ssh_keys WHERE user_id = :id AND source = :source;

-- name: db_user_add_key(int id, text source, text key) -> journal user.add-key
INSERT OR IGNORE INTO ssh_keys VALUES (:id, :source, :key) RETURNING {KEY_ENTRY};

-- name: db_user_remove_key(int id, text source, text key) -> journal user.remove-key
DELETE FROM ssh_keys WHERE user_id = :id AND source = :source AND public_key = :key
RETURNING {KEY_ENTRY};

-- By a key or a password, or by the directory unless this transaction has made the user.
-- name: db_user_has_way_in(int id) -> bool
SELECT true FROM users WHERE id = :id AND (uid IN (SELECT uid FROM secrets.passwords)
    OR id IN (SELECT user_id FROM ssh_keys WHERE user_id = :id)
    OR directory_id NOTNULL AND id IN (SELECT user_id FROM user_states WHERE user_id = :id));

-- Under any comment, and any of their logins. Older entries have no fingerprint.
-- name: db_user_key_was_removed(int id, text key) -> bool
SELECT true FROM journal WHERE action = 'user.remove-key'
    AND subject IN (SELECT login FROM users WHERE id = :id
        UNION SELECT login FROM former_logins WHERE user_id = :id)
    AND (instr(detail, fingerprint(:key)) OR detail = {KEY_TAIL(:key)});

-- name: db_login_administers_a_host(text login) -> bool
SELECT true FROM hosts h WHERE removed_at IS NULL AND (ssh_user = :login
    OR EXISTS (SELECT 1 FROM host_accounts WHERE host_id = h.id AND login = :login AND privileged));

-- `user add` keeps someone. Through a course, they stay only as its students do. Of a user who is
-- new, there is nothing more to journal.
-- name: db_user_keep(int id, bool through_course) -> journal user.keep
UPDATE users SET by_hand = NOT :through_course, removed = 0,
    ends_at = iif(ends_at <= now(), NULL, ends_at), kept_at = iif(ends_at <= now(), NULL, kept_at)
WHERE id = :id AND EXISTS (SELECT 1 FROM user_states WHERE user_id = :id AND {OPEN})
    AND (NOT by_hand AND NOT :through_course OR removed OR ends_at <= now())
RETURNING login, iif(:through_course, 'back through a course', 'added by hand');
UPDATE users SET by_hand = 1 WHERE id = :id AND NOT :through_course;

-- name: db_user_set_end(int id, int ends_at, bool yields, bool is_adding) -> journal user.set
UPDATE users SET ends_at = nullif(:ends_at, 0),
    kept_at = iif(:yields, iif(:is_adding, now(), kept_at), NULL)
WHERE id = :id AND (ends_at IS NOT nullif(:ends_at, 0) OR (kept_at NOTNULL) != :yields)
RETURNING login,
    'until ' || coalesce(time_text(ends_at), iif(by_hand, 'further notice', 'their groups end'));

-- name: db_user_set_suspended(int id, bool suspended, text action) -> journal :action
UPDATE users SET suspended = :suspended WHERE id = :id AND suspended != :suspended
RETURNING login, '';

-- name: db_user_remove(int id) -> journal user.remove
UPDATE users SET removed = 1, by_hand = 0 WHERE id = :id AND NOT removed
RETURNING login, 'the files are kept';

-- A gid of 0 leaves the present one.
-- name: db_user_adopt(int id, int server_id, int gid)
UPDATE users SET server_id = :server_id, gid = coalesce(nullif(:gid, 0), gid) WHERE id = :id;

-- name: db_password_hash(int uid) -> text
SELECT hash FROM secrets.passwords WHERE uid = :uid;

-- name: db_password_set(int uid, text hash)
REPLACE INTO secrets.passwords VALUES (:uid, :hash);

-- name: db_password_remove(int uid, text login) -> journal user.passwd
DELETE FROM secrets.passwords WHERE uid = :uid RETURNING :login, 'removed';

-- Hosts' own accounts that have this login or this uid, but not both.
-- name: db_accounts_in_the_way(text login, int uid) -> all rival_account_row(text host, text login,
--   int uid, int host_id)
SELECT h.name, login, uid, h.id FROM host_accounts JOIN hosts h ON h.id = host_id AND removed_at IS NULL
WHERE (login = :login OR uid = :uid) AND (login = :login) != (uid = :uid);

-- An end date counts before any transaction has seen it.
-- define: STATE_NOW
iif(s.ends_at <= now(), 'removed', s.state);

-- Those who have left and are not purged. `only_id` may be 0. A grace of -1 follows the setting.
-- name: db_departures(int only_id) -> all departure_row(int user_id, bool is_archived, int left_at,
--   int grace_days, text archive_phase, int archived_at, bool came_back, bool is_held)
SELECT u.id, state = 'archived', coalesce(s.ends_at, valid_from),
    ifnull((SELECT days FROM user_graces WHERE user_id = u.id), -1), phase, made_at, came_back,
    u.id IN (SELECT user_id FROM user_holds)
FROM user_states s CROSS JOIN users u ON u.id = s.user_id LEFT JOIN archives a ON a.user_id = u.id
WHERE s.{OPEN} AND :only_id IN (0, s.user_id) AND {STATE_NOW} IN ('removed', 'archived')
ORDER BY login;

-- :steps is JSON: the id, next step and due time of each user who has one.
-- define: USER_FIELDS
WITH steps AS MATERIALIZED
    (SELECT value ->> 0 AS of_user, value ->> 1 AS step, value ->> 2 AS due FROM json_each(:steps))
SELECT login, uid, gid, u.name, email, {STATE_NOW} AS state, :prefix || '/home/' || login AS home,
    nullif({HOME_LIMIT(bytes, :usual_bytes)}, 0) AS quota_bytes,
    iif(s.starts_at > now(), s.starts_at, NULL) AS "from@",
    coalesce(s.ends_at, u.ends_at) AS "until@",
    (SELECT name FROM hosts WHERE id = server_id) AS server, path,
    (SELECT json_group_array(name) FROM (
        SELECT DISTINCT name FROM membership_spans JOIN groups g ON g.id = group_id
        WHERE user_id = u.id AND {NOT_OVER} ORDER BY name)) AS "groups*",
    step AS next_step, due AS "due@", u.id IN (SELECT user_id FROM user_holds) AS "held?",
    (SELECT json_group_array(DISTINCT fingerprint(public_key)) FROM ssh_keys
     WHERE user_id = u.id) AS "fingerprints*";
-- define: USER_TABLES
current_users u JOIN home_quotas q ON q.user_id = u.id
LEFT JOIN user_states s ON s.user_id = u.id AND s.{OPEN} LEFT JOIN steps ON of_user = +u.id;

-- name: db_user_list(text prefix, int usual_bytes, text steps, int group_id, text state, text due)
--   -> list
{USER_FIELDS} FROM {USER_TABLES}
WHERE (:group_id = 1
       OR u.id IN (SELECT user_id FROM membership_spans WHERE group_id = :group_id AND {NOT_OVER}))
    AND {STATE_NOW} = coalesce(:state, {STATE_NOW})
    AND (:due IS NULL OR :due IN ('any', step) AND due <= now())
ORDER BY login;

-- name: db_user_show(text prefix, int usual_bytes, text steps, int usual_files, int id) -> object
{USER_FIELDS}, nullif({HOME_LIMIT(files, :usual_files)}, 0) AS quota_files, project_id,
    directory_id, by_hand AS "added_by_hand?",
    (SELECT path FROM archives WHERE user_id = u.id) AS archive,
    (SELECT sha256 FROM archives WHERE user_id = u.id) AS archive_sha256,
    (SELECT json_group_array(name) FROM assignments JOIN hosts h ON h.id = node_id
     WHERE user_id = u.id AND {IN_FORCE}) AS "nodes*",
    (SELECT json_group_array(DISTINCT public_key) FROM ssh_keys
     WHERE user_id = u.id) AS "ssh_keys*",
    (SELECT json_group_array(f.login) FROM former_logins f WHERE user_id = u.id) AS "former_logins*"
FROM {USER_TABLES} WHERE u.id = :id;

-- A node of 0 is any.
-- name: db_user_credentials(int id, int node_id) -> credentials_row(bool from_directory,
--   bool has_key, bool has_local_account)
SELECT directory_id NOTNULL, EXISTS (SELECT 1 FROM ssh_keys WHERE user_id = u.id),
    EXISTS (SELECT 1 FROM host_accounts a JOIN current_nodes n ON n.id = host_id
        WHERE (a.login, a.uid) = (u.login, u.uid) AND :node_id IN (0, n.id))
    OR EXISTS (SELECT 1 FROM users_accounts a JOIN current_nodes n ON n.id = host_id
        WHERE a.user_id = u.id AND :node_id IN (0, n.id))
FROM users u WHERE id = :id;

-- name: db_user_password_is_set(int id) -> bool
SELECT true FROM secrets.passwords JOIN users USING (uid) WHERE id = :id;
