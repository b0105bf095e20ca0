-- Work on homes: archives, purges and holds, moves between servers, and changes of uid.

-- `since` is when the user came into that state. `phase` is NULL without an archive.
-- name: db_home(int id) -> home_row(text login, text state, int since, text path, text server,
--   text phase, text archive, text sha256, int held_at, int copy_on, int moving_to)
SELECT login, u.state, s.valid_from, u.path, {HOST_NAME(server_id)}, phase, a.path, sha256,
    (SELECT placed_at FROM user_holds WHERE user_id = :id), copy_on, moving_to
FROM current_users u LEFT JOIN user_states s ON s.user_id = u.id AND s.{OPEN}
LEFT JOIN archives a ON a.user_id = u.id WHERE u.id = :id;

-- Labs may share a folder of archives, and their uids overlap, so a name has the lab's mark.
-- name: db_archive_place(int id, text folder) -> archive_place_row(text folder, text lab_mark,
--   bool has_archives)
SELECT folder, (SELECT substr(lab_id, 1, 8) FROM lab),
    EXISTS (SELECT 1 FROM archives a JOIN users o ON o.id = a.user_id
        WHERE o.server_id = u.server_id AND instr(a.path, folder || '/' || o.uid || '.') = 1)
FROM (SELECT server_id, ifnull(nullif(:folder, ''), root || '/archive') AS folder
    FROM users LEFT JOIN servers s ON s.id = server_id WHERE users.id = :id) u;

-- Without a checksum, there was no home to pack.
-- name: db_archive_add(int id, text path, text sha256, int bytes) -> journal user.archive
INSERT INTO archives (user_id, phase, path, sha256, bytes, made_at)
VALUES (:id, iif(:sha256 IS NULL, 'stored', 'packed'), iif(:sha256 IS NULL, NULL, :path), :sha256,
    :bytes, now())
ON CONFLICT DO UPDATE SET sha256 = :sha256, bytes = :bytes WHERE sha256 != :sha256
RETURNING {USER_LOGIN},
    iif(path IS NULL, 'there was no home', format('%s, %s, SHA-256 %s', path, size_text(bytes), sha256));

-- name: db_archive_finish(int id) -> journal user.archived
UPDATE archives SET phase = 'stored' WHERE user_id = :id
RETURNING {USER_LOGIN}, 'the original is removed';

-- name: db_archive_remove(int id) -> journal user.restore
DELETE FROM archives WHERE user_id = :id RETURNING {USER_LOGIN},
    ifnull('from ' || path, iif(phase = 'purging', 'what a purge had left', 'there was no home'));

-- name: db_purge_begin(int id) -> journal user.purge
INSERT INTO archives (user_id, phase, made_at) VALUES (:id, 'purging', now())
ON CONFLICT DO UPDATE SET phase = 'purging'
RETURNING {USER_LOGIN}, (SELECT 'uid ' || uid FROM users WHERE id = :id) || ifnull(', ' || path, '');

-- The user's row stays, so that the journal still makes sense and the uid is never given again.
-- name: db_purge_finish(int id)
UPDATE archives SET phase = 'purged', path = NULL, sha256 = NULL, bytes = NULL WHERE user_id = :id;
DELETE FROM ssh_keys WHERE user_id = :id;
DELETE FROM secrets.passwords WHERE uid = (SELECT uid FROM users WHERE id = :id);
DELETE FROM notifications WHERE user_id = :id;
DELETE FROM quotas WHERE holder = 'user' AND holder_id = :id;
UPDATE users SET name = '', email = '', by_hand = false WHERE id = :id;

-- name: db_user_hold(int id) -> journal user.hold
INSERT INTO user_holds VALUES (:id, now()) ON CONFLICT DO NOTHING RETURNING {USER_LOGIN}, 'no purge';

-- name: db_user_unhold(int id) -> journal user.unhold
DELETE FROM user_holds WHERE user_id = :id RETURNING {USER_LOGIN}, '';

-- name: db_move_begin(int id, int server_id) -> journal user.move-begin
UPDATE users SET copy_on = :server_id WHERE id = :id
RETURNING login, 'to ' || {HOST_NAME(:server_id)};

-- name: db_move_pause(int id, int server_id) -> journal user.move-pause
UPDATE users SET moving_to = :server_id WHERE id = :id
RETURNING login, 'kept out until the home is on ' || {HOST_NAME(:server_id)};

-- name: db_move_switch(int id, int server_id) -> journal user.move
UPDATE users SET copy_on = server_id, server_id = :server_id, moving_to = NULL WHERE id = :id
RETURNING login, format('the home is on %s, and verified', {HOST_NAME(:server_id)});

-- name: db_move_cancel(int id) -> journal user.move-cancel
UPDATE users SET moving_to = NULL WHERE id = :id AND moving_to RETURNING login, '';

-- name: db_move_clear(int id, text server) -> journal user.move-clear
UPDATE users SET copy_on = NULL WHERE id = :id
RETURNING login, format('the copy on %s is removed', :server);

-- name: db_move_has_servers(int from_id, int to_id) -> bool
SELECT count(*) = 2 FROM current_servers WHERE id IN (:from_id, :to_id);

-- name: db_uid_changes_open() -> all uid_change_row(int user_id, text login, int old_uid,
--   int old_gid, int new_uid, int new_gid)
SELECT user_id, {USER_LOGIN}, old_uid, old_gid, new_uid, new_gid FROM uid_changes
WHERE done_at IS NULL;

-- From each uid that has been given up since then to its user's present one, the newest first.
-- name: db_uid_changes_since(int time) -> all uid_change_row
SELECT user_id, login, old_uid, old_gid, uid, gid FROM uid_changes JOIN users ON id = user_id
WHERE done_at > :time ORDER BY done_at DESC;

-- name: db_uid_change_begin(int id, int uid, int gid) -> journal user.reown
INSERT INTO uid_changes SELECT id, uid, gid, :uid, iif({IS_LAB_GID(:gid)}, gid, :gid), NULL
FROM users WHERE id = :id
RETURNING {USER_LOGIN}, format('files go from uid %d to %d', old_uid, new_uid);

-- name: db_uid_change_finish(int id) -> journal user.set
UPDATE secrets.passwords SET uid = new_uid FROM uid_changes
WHERE user_id = :id AND done_at IS NULL AND uid = old_uid;
DELETE FROM conflicts WHERE user_id = :id AND kind IN ('uid', 'new-uid');
UPDATE users SET uid = new_uid, gid = new_gid FROM uid_changes
WHERE id = :id AND user_id = id AND done_at IS NULL;
UPDATE uid_changes SET done_at = now() WHERE user_id = :id AND done_at IS NULL
RETURNING {USER_LOGIN}, format('uid %d -> %d', old_uid, new_uid);

-- A removed export keeps its folder, and may come back.
-- name: db_export_folders_ever(int server_id) -> texts
SELECT DISTINCT path FROM exports WHERE server_id = :server_id;
