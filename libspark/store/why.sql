-- What `why` says beyond the model.

-- The model has left these memberships out.
-- name: db_user_courses_out_of_term(int user_id) -> all out_of_term_row(text name, int starts_at,
--   int ends_at)
SELECT {GROUP_NAME}, starts_at, ends_at FROM group_periods
WHERE {OPEN} AND (starts_at > now() OR ends_at <= now())
    AND group_id IN (SELECT group_id FROM memberships WHERE user_id = :user_id AND {IN_FORCE});

-- name: db_membership_sources(int user_id, int group_id) -> text
SELECT source || {UNTIL_TEXT} FROM membership_spans
WHERE user_id = :user_id AND group_id = :group_id AND {NOT_OVER} ORDER BY source;

-- name: db_hosts_refusing_gid(int user_id) -> ints
SELECT host_id FROM gid_clashes c WHERE user_id = :user_id AND is_private
    AND NOT EXISTS (SELECT 1 FROM host_accounts WHERE host_id = c.host_id AND login = c.login);
