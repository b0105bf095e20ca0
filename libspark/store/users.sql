-- Users.

-- name: db_user(int id) -> user_row(int id, text login, int uid, int gid, text name, text email,
--   text directory_id, text state)
SELECT id, login, uid, gid, u.name, email, directory_id, state
FROM users u LEFT JOIN user_states s ON s.user_id = u.id AND s.{OPEN} WHERE u.id = :id;
