-- db restore and db check.

-- name: db_lab_is_used() -> bool
SELECT 1 FROM users UNION ALL SELECT 1 FROM hosts UNION ALL SELECT 1 FROM exports
UNION ALL SELECT 1 FROM groups WHERE id > 1 LIMIT 1;

-- name: db_restore_first_damage() -> text
PRAGMA integrity_check(1);

-- name: db_restore_lost_entries(int since) -> json
SELECT seq, time AS "time@", actor, action, subject, detail, reason FROM journal
WHERE time > :since AND action NOT IN ('db.migrate', 'db.restore') ORDER BY seq;

-- name: db_restore_unfit_nodes(int since) -> texts
SELECT name FROM current_nodes n WHERE quarantined OR EXISTS (SELECT 1 FROM root_holders
    JOIN assignments a USING (node_id, user_id)
    WHERE node_id = n.id AND a.sudo AND a.valid_from > :since);

-- name: db_restore_quarantine(text name) -> journal node.quarantine
UPDATE nodes SET quarantined = 1
WHERE id IN (SELECT id FROM current_nodes WHERE name = :name) AND NOT quarantined
RETURNING :name, 'it was quarantined, or a user got root on it, after the backup';

-- name: db_restore_hand_over(int node_id) -> journal node.handover
INSERT INTO node_holds (node_id, kind, valid_from) VALUES (:node_id, 'handover', now())
ON CONFLICT DO NOTHING RETURNING {NODE_NAME}, 'no exports until it is clear of its last users';

-- name: db_restore_fail_hosts(text error)
UPDATE hosts SET trouble = :error,
    applied_generation = min(applied_generation, wanted_generation - 1)
WHERE enrolled_at AND removed_at IS NULL;

-- name: db_check_events_file() -> texts
PRAGMA trail.quick_check;

-- name: db_check_passwords_file() -> texts
PRAGMA secrets.integrity_check;

-- What must hold of any records. Each row is a breach, with the check that it fails.
-- name: db_check_records() -> all breach_row(text kind, text detail)
WITH gids AS (SELECT name, reader_gid AS gid FROM exports
        UNION ALL SELECT name, writer_gid FROM exports),
    projects AS (SELECT login AS name, project_id FROM users
        UNION ALL SELECT name, project_id FROM exports
        UNION ALL SELECT 'a hand-in in ' || {EXPORT_NAME}, project_id FROM hand_ins)
SELECT 'references', format('a row of %s refers to one of %s that is gone', "table", parent)
    FROM pragma_foreign_key_check
UNION ALL SELECT 'references', 'the lab''s own row is gone' WHERE NOT EXISTS (SELECT 1 FROM lab)
UNION ALL SELECT 'ids', format('the counter %s is gone', column1)
    FROM (VALUES ('id'), ('project'), ('ganesha'), ('login_group'))
    WHERE column1 NOT IN (SELECT name FROM counters)
UNION ALL SELECT 'ids', format('the gid %d of %s would be given out again', gid, name)
    FROM gids WHERE gid > {HIGHEST('id')}
UNION ALL SELECT 'ids', format('%d is the uid of %s and a gid of %s', uid, login, e.name)
    FROM gids e JOIN users ON uid = e.gid
UNION ALL SELECT 'ids', format('the project id %d of %s would be given out again', project_id, name)
    FROM projects WHERE project_id > {HIGHEST('project')}
UNION ALL SELECT 'ids', format('%s share the project id %d', group_concat(name, ' and '), project_id)
    FROM projects GROUP BY project_id HAVING count(*) > 1
UNION ALL SELECT 'ids', format('the Ganesha id %d of %s would be given out again', number, path)
    FROM ganesha_ids WHERE number > {HIGHEST('ganesha')}
UNION ALL SELECT 'states', login || ' has no state' FROM current_users WHERE state IS NULL
UNION ALL SELECT 'states', name || ' has no state' FROM current_nodes WHERE state IS NULL
UNION ALL SELECT 'states', format('%s is %s, but the home is archived', login, state)
    FROM current_users JOIN archives ON user_id = id WHERE state NOT IN ('archived', 'purged')
UNION ALL SELECT 'states', name || ' is at a generation that the records have not reached'
    FROM hosts WHERE max(wanted_generation, applied_generation) > (SELECT generation FROM lab);

-- name: db_check_unfinished_homes() -> all unfinished_home_row(text login, text step)
SELECT login, CASE WHEN copy_on THEN 'move' WHEN phase = 'packed' THEN 'archive'
    WHEN phase = 'purging' THEN 'purge' END AS step
FROM users LEFT JOIN archives ON user_id = id WHERE step IS NOT NULL;
