-- The build makes a C function of each query in these files. For users.sql, include
-- "store/users.sql.h". A query starts with a heading, which may go on in lines of "--   ":
--
--     name: db_user_rename(int id, text login) -> RESULT
--
-- Parameters are int, bool or text, and stand in the SQL as :id. A statement ends with a semicolon
-- at the end of a line. Of several, the last gives the result, in the function's last parameter:
--
--     int, bool          the first column of the first row; 0 without one
--     text               the first columns, appended to a buffer with ", " between them
--     ints, texts        the first columns, appended to a vector
--     NAME_row(FIELDS)   the first row, in AUTO(NAME_row, row); row.found says if there is one.
--                        FIELDS are typed as parameters are. Later queries of the file omit them.
--     all NAME_row       every row, in AUTO(NAME_rows, rows), which EACH() goes through
--     each NAME_row      AUTO(rows, rows), for NAME_row_next(): for more than memory should hold
--     json               an array with an object for each row. A column's name can end in its
--                        type: "pools*" holds JSON, "pending?" is a boolean, "until@" is a time.
--     list, object       the same as text for the caller to free: all rows, or the first
--     journal ACTION     each row that a statement returns is journalled as subject and detail
--
-- {NAME} and {NAME(a, b)} stand for a text that any of the files defines; there $1 is a.
-- now() is the time of the transaction.

-- That a fact holds now, for tables without and with an end date.
-- define: OPEN
valid_to IS NULL;
-- define: IN_FORCE
valid_to IS NULL AND (ends_at IS NULL OR ends_at > now());
-- That a row of membership_spans counts now, or will.
-- define: NOT_OVER
(ends_at IS NULL OR ends_at > now());

-- For the details of journal entries.
-- define: USER_LOGIN
(SELECT login FROM users WHERE id = user_id);
-- define: GROUP_NAME
(SELECT name FROM groups WHERE id = group_id);
-- define: NODE_NAME
(SELECT name FROM hosts WHERE id = node_id);
-- define: HOST_NAME
(SELECT name FROM hosts WHERE id = $1);
-- define: POOL_NAME
(SELECT name FROM pools WHERE id = pool_id);
-- define: EXPORT_NAME
(SELECT name FROM exports WHERE id = export_id);
-- define: GRANTEE
coalesce('group ' || {GROUP_NAME}, 'user ' || {USER_LOGIN});
-- define: UNTIL_TEXT
coalesce(' until ' || time_text(ends_at), '');
