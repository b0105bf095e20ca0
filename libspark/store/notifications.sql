-- What people have been told, and what is still due.

-- The active users who are due the event $1 on the occasion $2. The queries put those for whom
-- the command has failed last, so that one bad address holds nobody else up.
-- define: NOTIFICATIONS_DUE
SELECT u.id, $2 AS occasion, $1 AS event, now() AS "time@", login, uid, u.name, email,
    :prefix || '/home/' || login AS home, s.ends_at AS "until@",
    (SELECT json_group_array(DISTINCT {GROUP_NAME}) FROM memberships
        WHERE user_id = u.id AND {IN_FORCE}) AS "groups*"
FROM users u JOIN user_states s ON s.user_id = u.id AND s.{OPEN}
LEFT JOIN notifications n ON n.user_id = u.id AND n.event = $1 AND n.occasion = $2
WHERE state = 'active' AND ifnull(s.starts_at, 0) <= now()
    AND (s.ends_at IS NULL OR s.ends_at > now()) AND n.delivered IS NOT 1;

-- name: db_welcomes_due(text prefix, int within) -> json
{NOTIFICATIONS_DUE('welcome', 0)}
    AND server_id IN (SELECT id FROM current_servers WHERE NOT pending)
    AND (n.tried_at OR (SELECT min(max(valid_from, ifnull(starts_at, 0))) FROM user_states
        WHERE user_id = u.id AND state = 'active') > now() - :within)
ORDER BY n.tried_at, login;

-- name: db_endings_due(text prefix, int within) -> json
{NOTIFICATIONS_DUE('access-ending', s.ends_at)} AND s.ends_at <= now() + :within
ORDER BY n.tried_at, login;

-- name: db_full_home_due(text prefix, int user_id, int limit_bytes) -> json
{NOTIFICATIONS_DUE('nearly-full', :limit_bytes)} AND u.id = :user_id;

-- name: db_full_home_forget(int user_id)
DELETE FROM notifications WHERE user_id = :user_id AND event = 'nearly-full';

-- name: db_welcome_postpone(int user_id)
INSERT OR IGNORE INTO notifications VALUES (:user_id, 'welcome', 0, now(), false);

-- name: db_notification_record(int user_id, text event, int occasion, int time, bool delivered)
REPLACE INTO notifications VALUES (:user_id, :event, :occasion, :time, :delivered);
