-- What the commit checks and records.

-- name: db_user_disable(text directory_id) -> journal user.set
UPDATE users SET disabled = 1 WHERE directory_id = :directory_id AND NOT disabled
RETURNING login, 'disabled in the directory';

-- name: db_user_is_enabled(text directory_id) -> bool
SELECT NOT disabled FROM users WHERE directory_id = :directory_id;

-- By the count, a command can tell that a newer answer has overtaken its own.
-- name: db_directory_answer_count()
INSERT INTO counters VALUES ('directory_answer', 1) ON CONFLICT DO UPDATE SET highest = highest + 1;

-- name: db_hosts_pending() -> all pending_host_row(int id, text name, bool is_server, bool removed,
--   int applied_generation, bool has_error, text detail, bool needs_cleaning)
SELECT id, name, kind = 'server', removed, applied_generation, has_error, detail,
    removed AND (SELECT cleaned_at IS NULL FROM hosts WHERE id = p.id)
FROM pending_hosts p ORDER BY kind DESC, name;

-- name: db_host_set_wanted(int id, text digest, int generation)
UPDATE hosts SET wanted_digest = :digest, wanted_generation = :generation WHERE id = :id;

-- name: db_nodes_changing_hands() -> ints
SELECT node_id FROM node_holds WHERE kind = 'handover' AND valid_from = now();

-- name: db_node_has_had_users(int id) -> bool
SELECT EXISTS (SELECT 1 FROM pool_nodes JOIN pool_groups USING (pool_id) WHERE node_id = :id)
    OR EXISTS (SELECT 1 FROM assignments WHERE node_id = :id AND valid_from < now());

-- Those of a term that is closed before its end, or whose new dates leave out the present.
-- name: db_shut_out_of_terms() -> all term_loss_row(text term, bool is_closed, int starts_at,
--   int ends_at, text logins)
SELECT t.name, t.closed_at NOTNULL, t.starts_at, t.ends_at, group_concat(login)
FROM courses c JOIN terms t ON t.id = c.term_id JOIN memberships m USING (group_id)
JOIN users u ON u.id = m.user_id
LEFT JOIN group_periods was ON was.group_id = c.group_id AND was.valid_from < now()
    AND ifnull(was.valid_to, now()) = now()
WHERE ifnull(c.valid_to, now()) = now() AND m.valid_from < now()
    AND ifnull(m.valid_to, now()) = now() AND ifnull(m.ends_at > now(), true)
    AND ifnull(was.ends_at > now(), true) AND (t.closed_at = now() OR t.ends_at <= now()
        OR t.starts_at > now() AND ifnull(was.starts_at <= now(), true))
GROUP BY +t.id;

-- Of a course that has not ended, or of a directory group, all; else those who leave the lab by it.
-- name: db_shut_out_of_groups() -> all group_loss_row(text name, text logins)
SELECT g.name, group_concat(login)
FROM groups g JOIN memberships m ON m.group_id = g.id JOIN users u ON u.id = m.user_id
LEFT JOIN group_periods was ON was.group_id = g.id AND ifnull(was.valid_to, now()) = now()
WHERE m.valid_from < now() AND m.valid_to = now() AND ifnull(m.ends_at > now(), true)
    AND ifnull(was.ends_at > now(), true)
    AND NOT EXISTS (SELECT 1 FROM memberships WHERE group_id = g.id AND user_id = u.id AND {OPEN})
    AND iif(g.removed_at IS NULL, m.source = 'directory' AND g.ldap_dn IS NULL,
        was.group_id NOTNULL OR EXISTS (SELECT 1 FROM user_states WHERE user_id = u.id AND {OPEN}
            AND state = 'removed' AND valid_from = now() AND ends_at IS NULL))
GROUP BY +g.name;
