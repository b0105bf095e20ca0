-- The auditor's questions: names from the past, the journal, gaps and verification.

-- define: EXPORTS_NAMED
(SELECT export_id FROM export_names WHERE name = $1);
-- Who has the login, or else all who once had it.
-- define: LOGIN_HOLDERS
SELECT id FROM users WHERE login = lower($1)
UNION SELECT user_id FROM former_logins
WHERE login = lower($1) AND NOT EXISTS (SELECT 1 FROM users WHERE login = lower($1));
-- name: db_login_holders(text login) -> ints
{LOGIN_HOLDERS(:login)};
-- name: db_user_uid_spans(int id) -> all uid_span_row(int uid, int since, int until)
SELECT uid, valid_from, ifnull(valid_to, 1e18) FROM uid_spans WHERE user_id = :id;
-- Who else once had a login that is in use; and what is known of a host's and an export's name.
-- name: db_names_ever(text login, text host, text export) -> names_ever_row(text earlier_holders,
--   text host_kind, text export)
SELECT group_concat(login, ', '), (SELECT min(kind) FROM hosts WHERE name = :host),
    (SELECT max(name) FROM export_names WHERE name = :export)
FROM (SELECT DISTINCT u.login FROM former_logins f JOIN users u ON id = user_id
    WHERE f.login = lower(:login) AND u.login != f.login
        AND EXISTS (SELECT 1 FROM users WHERE login = f.login));
-- Of the exports that have had this name: their folder if it is one, and all their names in JSON.
-- name: db_export_past(text name) -> export_past_row(text only_path, text names)
SELECT iif(min(path) = max(path), min(path), NULL),
    (SELECT json_group_array(name) FROM export_names WHERE export_id IN {EXPORTS_NAMED(:name)})
FROM exports WHERE id IN {EXPORTS_NAMED(:name)};
-- The export or home that holds a path, as a server or a node has it.
-- name: db_path_owner(text path, text prefix) -> path_owner_row(text export, int user_id,
--   text server_path, bool is_deep)
SELECT name, user_id, ifnull(folder, top) || substr(:path, length(top) + 1),
    length(:path) > length(top)
FROM (SELECT name, 0 AS user_id, path AS folder, removed_at AS ended,
        iif(column1, path, :prefix || '/share/' || name) AS top FROM exports, (VALUES (0), (1))
    UNION ALL SELECT NULL, u.id, homes || '/' || u.login, l.valid_to,
        iif(column1, homes, :prefix || '/home') || '/' || l.login
    FROM (SELECT id, login, NULL AS valid_to FROM users WHERE instr(:path, login)
        UNION ALL SELECT user_id, login, valid_to FROM former_logins) l
    JOIN users u ON u.id = l.id LEFT JOIN servers s ON s.id = u.server_id, (VALUES (0), (1)))
WHERE instr(:path || '/', top || '/') = 1 ORDER BY length(top) DESC, ended DESC NULLS FIRST LIMIT 1;

-- define: LOGIN_THEN
ifnull((SELECT f.login FROM former_logins f WHERE f.user_id = x.user_id AND f.valid_to > time
    ORDER BY f.valid_to), {USER_LOGIN});
-- define: GRANTEE_THEN
ifnull('group ' || {GROUP_NAME}, 'user ' || {LOGIN_THEN});
-- A fact that gives way to another is closed in the same transaction.
-- define: REPLACED_FACT
CASE action WHEN 'export.grant' THEN (SELECT mode || ' to ' || {GRANTEE_THEN} || {UNTIL_TEXT}
    FROM grants x WHERE valid_to = time AND {EXPORT_NAME} = subject
        AND instr(detail || ' ', ' ' || {GRANTEE_THEN} || ' '))
WHEN 'node.assign' THEN (SELECT 'to ' || {LOGIN_THEN} || iif(sudo, ' with sudo', '') || {UNTIL_TEXT}
    FROM assignments x WHERE valid_to = time
        AND instr(detail || ' ', 'to ' || {LOGIN_THEN} || ' ') = 1
        AND node_id IN (SELECT id FROM hosts WHERE kind = 'node' AND name = subject))
WHEN 'group.add-member' THEN (
    SELECT 'to ' || {GROUP_NAME} || iif(role = 'staff', ' as staff', '') || {UNTIL_TEXT}
    FROM memberships WHERE user_id IN (SELECT id FROM users WHERE login = subject
            UNION SELECT f.user_id FROM former_logins f WHERE f.login = subject)
        AND valid_to = time AND instr(detail, 'to ' || {GROUP_NAME} || ' ') = 1) END;
-- An entry's detail says "label: old -> new", or names what was taken away or given. An action is
-- "noun.verb", and the noun alone finds all its verbs. A home's entries are those of its user.
-- name: db_journal_list(int since, int until, text action, text subject, text actor, text user,
--   int home_of, text host, text export, int limit) -> list
WITH logins AS MATERIALIZED (SELECT * FROM login_spans WHERE (NOT :home_of OR user_id = :home_of)
    AND iif(:user IS NULL, user_id = :home_of, user_id IN ({LOGIN_HOLDERS(:user)}))),
entries AS (SELECT *, instr(detail, ' -> ') AS arrow, instr(detail, ': ') AS colon,
        action GLOB '*.remove-*' OR action GLOB '*.expire*'
            OR action IN ('export.revoke', 'node.release') AS takes_away
    FROM journal WHERE time >= :since AND time < :until AND actor = coalesce(:actor, actor)
    AND (:action IS NULL OR instr(action || '.', :action || '.') = 1)
    AND subject = coalesce(:subject, subject) COLLATE NOCASE
    AND (:user IS NULL AND NOT :home_of OR EXISTS (SELECT 1 FROM logins l
        WHERE time BETWEEN l.valid_from AND ifnull(l.valid_to, time) AND CASE
        WHEN action GLOB 'user.*' OR action GLOB '*-member' OR action GLOB 'quota.*'
            THEN subject = l.login
        WHEN action GLOB 'export.*' THEN instr(' ' || detail || ' ', ' user ' || l.login || ' ')
        WHEN action GLOB 'node.*' THEN instr(' ' || detail || ' ', ' ' || l.login || ' ') END))
    AND (:host IS NULL OR subject = :host COLLATE NOCASE
        AND (action GLOB 'node.*' OR action GLOB '*-node' OR action GLOB 'server.*'))
    AND (:export = '' OR subject = :export COLLATE NOCASE
        AND (action GLOB 'export.*' OR action GLOB 'quota.*'))
    ORDER BY seq DESC LIMIT iif(:limit, :limit, -1))
SELECT seq, time AS "time@", actor, action, subject, detail,
    CASE WHEN action = 'user.rename' THEN substr(detail, length('was ') + 1)
        WHEN colon BETWEEN 1 AND arrow THEN substr(detail, colon + 2, arrow - colon - 2)
        WHEN arrow THEN substr(detail, 1, arrow - 1)
        WHEN takes_away THEN detail ELSE {REPLACED_FACT} END AS before,
    CASE WHEN action = 'user.rename' THEN subject WHEN arrow THEN substr(detail, arrow + 4)
        WHEN NOT takes_away THEN nullif(detail, '') END AS after, reason
FROM entries ORDER BY seq;

-- The watched rows that entry j's change removed or added, with names for ids and dates for times.
-- define: CHANGED_ROWS
(SELECT json_group_array(json_patch(json_object('table', source),
    (SELECT json_group_object(replace(key, '_id', ''), coalesce(CASE
        WHEN key = 'user_id' THEN (SELECT login FROM users WHERE id = value)
        WHEN key = 'group_id' THEN (SELECT name FROM groups WHERE id = value)
        WHEN key = 'export_id' THEN (SELECT name FROM exports WHERE id = value)
        WHEN key = 'pool_id' THEN (SELECT name FROM pools WHERE id = value)
        WHEN key IN ('node_id', 'server_id') THEN (SELECT name FROM hosts WHERE id = value)
        WHEN key GLOB '*_at' OR key GLOB 'valid_*' THEN time_text(value) END, value))
    FROM json_each(image))))
FROM journal_facts WHERE seq = (SELECT max(seq) FROM journal WHERE time = j.time) AND $1);
-- name: db_journal_show(int seq) -> json
SELECT time AS "time@", actor, reason, (SELECT json_group_array(json_object('seq', seq,
        'action', action, 'subject', subject, 'detail', detail)) FROM journal WHERE time = j.time)
    AS "entries*", {CHANGED_ROWS(delta < 0)} AS "before*", {CHANGED_ROWS(delta > 0)} AS "after*"
FROM journal j WHERE seq = :seq;

-- Fills `gaps` with the periods in which events of the kinds asked for may be missing.
-- name: db_gaps_find(int since, int until, text host, text export, int home_of, bool files,
--   bool logins, bool mounts, bool only_mounts, int overdue_minutes)
CREATE TEMP TABLE IF NOT EXISTS gaps (id, time, until, source, host, node, export, detail);
DELETE FROM gaps;
INSERT INTO gaps SELECT id, time, until, source, host, node, NULL, detail
FROM events INDEXED BY gaps_by_end WHERE until IS NOT NULL AND until >= :since
-- These close by themselves, if the host's logs still reach back once it is collected.
UNION ALL SELECT NULL, coalesce(covered, enrolled_at), coalesce(removed_at, now()),
    kind || '-' || column1, name, iif(kind = 'node', name, NULL), NULL,
    CASE WHEN removed_at THEN 'removed without a last collection'
        WHEN c.trouble IS NOT NULL THEN 'not collected: ' || c.trouble
        WHEN covered THEN 'not collected since' ELSE 'never collected' END
FROM hosts h, (VALUES ('log'), ('trace'), ('ganesha'))
LEFT JOIN cursors c ON host_id = h.id AND feed = column1
WHERE enrolled_at AND (removed_at OR covered IS NULL OR c.trouble IS NOT NULL
        OR covered < now() - :overdue_minutes * 60000)
    AND (column1 = 'log' OR column1 = 'ganesha' AND c.trouble IS NOT NULL OR column1 = 'trace'
        AND EXISTS (SELECT 1 FROM exports e JOIN servers s ON s.id = server_id
            JOIN export_spans p ON export_id = e.id
            WHERE s.id = h.id AND backend = 'knfsd' AND p.audited AND ifnull(covered, 0)
                < min(ifnull(valid_to, now() + 1), ifnull(e.removed_at, now() + 1))))
-- An export that was not audited is a gap only for someone who asks about it.
UNION ALL SELECT NULL, valid_from, coalesce(valid_to, e.removed_at, now()), 'server-trace', h.name,
    NULL, e.name, 'file access is not recorded: '
    || iif(p.audited, 'a ' || backend || ' server cannot be traced', 'the export is not audited')
FROM exports e JOIN export_spans p ON export_id = e.id
LEFT JOIN servers s ON s.id = server_id LEFT JOIN hosts h ON h.id = server_id
WHERE iif(p.audited, backend != 'knfsd', e.id IN {EXPORTS_NAMED(:export)})
-- The tracer starts only when the server takes the change.
UNION ALL SELECT NULL, valid_from, (SELECT ifnull(min(time), now()) FROM enforcements n
        WHERE n.server_id = s.id AND clock >= valid_from),
    'server-trace', h.name, NULL, e.name, 'the server had not started to trace it'
FROM exports e JOIN export_spans p ON export_id = e.id JOIN servers s ON s.id = e.server_id
JOIN hosts h ON h.id = s.id WHERE p.audited AND backend = 'knfsd'
UNION ALL SELECT NULL, min(valid_from), now(), 'server-trace', NULL, NULL, NULL,
    'file access is not recorded: homes are not traced'
FROM user_states WHERE user_id = :home_of GROUP BY user_id
UNION ALL SELECT NULL, enrolled_at, ifnull(removed_at, now()), 'server-log', name, NULL, NULL,
    iif(backend = 'custom', 'the mounts of a custom server are not recorded',
        'Ganesha logs no mounts, and refusals only with EXPORT = INFO in its LOG block')
FROM hosts JOIN servers USING (id) WHERE :only_mounts AND backend != 'knfsd' AND enrolled_at
-- Only the last pruning matters, since each takes everything before its day.
UNION ALL SELECT NULL, min(cutoff, (SELECT min(time) FROM journal)), cutoff, 'retention', NULL,
    NULL, NULL, 'earlier events were pruned, except under a hold'
FROM (SELECT 1000 * max({PRUNED_UNTIL}) AS cutoff FROM journal j
    WHERE seq IN (SELECT seq FROM pruned)) WHERE cutoff;
DELETE FROM gaps WHERE until < :since OR time >= :until
    OR NOT CASE WHEN source = 'retention' THEN true WHEN source = 'server-trace' THEN :files
        WHEN source GLOB 'node-*' THEN :logins AND node = ifnull(:host, node) COLLATE NOCASE
        ELSE :mounts OR :logins AND host = ifnull(:host, host) COLLATE NOCASE END
    OR :export != '' AND NOT EXISTS (SELECT 1 FROM exports e LEFT JOIN hosts h ON h.id = server_id
        WHERE e.name = ifnull(export, e.name) AND (host IS NULL OR h.name = host)
            AND e.id IN {EXPORTS_NAMED(:export)});
-- name: db_events_and_gaps(text ids) -> list
SELECT time AS "time@", source, login, uid, node, action, path, export, client, host, detail,
    until AS "until@", id
FROM (SELECT time, source, login, uid, node, action, path, export, client, host, detail, until, id
    FROM events WHERE id IN (SELECT value FROM json_each(:ids))
    UNION ALL SELECT time, source, NULL, NULL, node, 'gap', NULL, export, NULL, host, detail,
        until, id FROM gaps) ORDER BY time, id;

-- name: db_anchor() -> json
SELECT format('sparklab-anchor time=%s lab=%s journal=%d:%s events=%d:%s', time_text(now()),
        lab_id, seq, j.hash, e.id, e.hash) AS anchor, now() AS "time@",
    seq AS journal_seq, j.hash AS journal_hash, e.id AS event_id, e.hash AS event_hash
FROM lab LEFT JOIN journal_head j LEFT JOIN events_head e;
-- name: db_entry_hash(int seq) -> text
SELECT hash FROM journal WHERE seq = :seq;
-- name: db_entry_hashes() -> each entry_hash_row(int seq, text hash)
SELECT seq, hash FROM journal ORDER BY seq;
-- These two need the view that journal_view_facts() makes.
-- name: db_facts_count() -> int
SELECT count(*) FROM present_facts;
-- name: db_facts_differences() -> each fact_row(text source, text image, bool is_missing)
SELECT source, image, sum(delta) > 0
FROM (SELECT source, image, delta FROM journal_facts WHERE seq IN (SELECT seq FROM journal)
    UNION ALL SELECT source, image, -1 FROM present_facts)
GROUP BY source, image HAVING sum(delta) != 0;
-- name: db_records_integrity() -> texts
PRAGMA main.integrity_check;
-- name: db_events_integrity() -> texts
PRAGMA trail.integrity_check;
