-- Users.

-- That the number $1 is the gid of one of the lab's own groups.
-- define: IS_LAB_GID
(EXISTS (SELECT 1 FROM exports WHERE reader_gid = $1 OR writer_gid = $1)
    OR $1 = (SELECT highest FROM counters WHERE name = 'login_group'));

-- define: USER_ROWS
SELECT id, login, uid, gid, name, email, directory_id, state, by_hand, removed, suspended, disabled
FROM current_users;

-- name: db_user(int id) -> user_row(int id, text login, int uid, int gid, text name, text email,
--   text directory_id, text state, bool by_hand, bool removed, bool suspended, bool disabled)
{USER_ROWS} WHERE id = :id;
