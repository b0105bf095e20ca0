-- Who could reach an export, a home or a node, and the page for an access review.

-- define: ACTOR_AND_REASON
actor || iif(reason = '', '', ': ' || reason);
-- The exports that have had this name, each with the time until which it did.
-- name: db_exports_once_named(text name, int until) -> all named_export_row(int id, int until)
SELECT export_id, min(:until, max(ifnull(given_up, :until))) FROM export_names
WHERE name = :name GROUP BY export_id;
-- name: db_exports_ever(int until) -> all named_export_row
SELECT id, :until FROM exports ORDER BY name;
-- Their own, and those of people with whom they have shared a node as root.
-- name: db_homes_within_reach(text login) -> ints
WITH holders AS ({LOGIN_HOLDERS(:login)}) SELECT * FROM holders
UNION SELECT user_id FROM assignments
WHERE node_id IN (SELECT node_id FROM assignments WHERE sudo AND user_id IN holders);
-- name: db_nodes_once_named(text name) -> all named_node_row(int id, bool is_pending)
SELECT id, enrolled_at AND id IN (SELECT id FROM pending_hosts) FROM hosts
WHERE kind = 'node' AND name = :name ORDER BY id;
-- Its server, and the time of the records that this had taken by `since`.
-- name: db_folder_enforced(int export_id, int home_of, int since)
--   -> folder_enforced_row(int server_id, int clock)
SELECT server_id, (SELECT ifnull(max(clock), :since) FROM enforcements e
    WHERE e.server_id = f.server_id AND time <= :since)
FROM (SELECT server_id FROM exports WHERE id = :export_id
    UNION ALL SELECT server_id FROM users WHERE id = :home_of) f;

-- Whose access there is to ask about. Root on a team's node can act as its other owners.
-- define: CONCERNED
given AS (SELECT * FROM grants WHERE export_id = :export_id),
members AS (SELECT * FROM memberships WHERE group_id IN (SELECT group_id FROM given)),
teams AS (SELECT a.node_id FROM assignments a JOIN assignments b ON b.node_id = a.node_id
    AND b.user_id != a.user_id AND b.valid_from < ifnull(a.valid_to, 1e18)
    AND a.valid_from < ifnull(b.valid_to, 1e18) WHERE a.sudo),
owners AS (SELECT * FROM assignments WHERE node_id IN teams),
concerned AS (SELECT $1 UNION SELECT user_id FROM given UNION SELECT user_id FROM members
    UNION SELECT user_id FROM owners
    UNION SELECT id FROM (SELECT 1 FROM given WHERE group_id = 1 LIMIT 1) CROSS JOIN users);
-- name: db_concerned_by_login(int export_id, int home_of) -> ints
WITH {CONCERNED(:home_of)} SELECT id FROM users WHERE id > 0 AND id IN concerned ORDER BY +login;

-- The times at which a fact that matters began or ended, and for whom; 0 is for anyone.
-- name: db_access_change_times(int export_id, int home_of, int since, int until)
--   -> each change_time_row(int time, int user_id)
WITH {CONCERNED(:home_of)},
facts (who, a, b, c, d) AS (SELECT user_id, valid_from, valid_to, ends_at, NULL FROM given
    UNION ALL SELECT user_id, valid_from, valid_to, ends_at, NULL FROM members
    UNION ALL SELECT 0, valid_from, valid_to, ends_at, starts_at FROM group_periods
        WHERE group_id IN (SELECT group_id FROM given)
    UNION ALL SELECT 0, valid_from, valid_to, ends_at, starts_at FROM owners
    UNION ALL SELECT 0, valid_from, valid_to, NULL, NULL FROM node_states WHERE node_id IN teams
    UNION ALL SELECT 0, valid_from, valid_to, NULL, NULL FROM node_holds WHERE node_id IN teams
    UNION ALL SELECT 0, valid_from, valid_to, NULL, NULL FROM storage_addresses
        WHERE node_id IN teams
    UNION ALL SELECT user_id, valid_from, valid_to, ends_at, starts_at FROM user_states
        WHERE user_id IN concerned)
SELECT DISTINCT CASE column1 WHEN 1 THEN a WHEN 2 THEN b WHEN 3 THEN c ELSE d END AS time,
    iif(who IN (SELECT user_id FROM owners), 0, ifnull(who, 0))
FROM facts, (VALUES (1), (2), (3), (4))
WHERE time > :since AND time < max(:until, now() + 1) ORDER BY 1;

-- define: MADE_BY
ifnull((SELECT 'by ' || actor || ' at ' || time_text(time) || iif(reason = '', '', ': ' || reason)
    FROM journal WHERE time = $1.valid_from), 'not in the journal');
-- define: IN_PERIOD
$1.valid_from < :until AND min(ifnull($1.valid_to, 1e18), ifnull($1.ends_at, 1e18)) > :since;
-- A state that only moved a date continues the one before it.
-- define: UNBROKEN
unbroken AS (SELECT * FROM user_states s WHERE user_id = :user_id AND valid_from <= :since
    AND NOT EXISTS (SELECT 1 FROM user_states p WHERE p.user_id = :user_id AND p.state = s.state
        AND p.valid_to = s.valid_from AND p.valid_from < p.valid_to
        AND ifnull(p.ends_at, 1e18) > p.valid_to
        AND max(ifnull(p.starts_at, 0), ifnull(s.starts_at, 0)) <= p.valid_to)
    ORDER BY valid_from DESC LIMIT 1);
-- define: LOGIN_AT_SINCE
ifnull((SELECT f.login FROM former_logins f WHERE user_id = :user_id AND valid_to > :since
    ORDER BY valid_to), login);
-- define: WITHDRAWN
nullif(:ended, 0) AS "withdrawn@", iif(:ended, ifnull((SELECT {ACTOR_AND_REASON} FROM journal
    WHERE time = :ended), 'an end date'), NULL) AS withdrawn_by;
-- That the membership m counted in the period, together with the fact $1.
-- define: IS_MEMBER_THEN
m.user_id = :user_id AND m.group_id = $1.group_id AND {IN_PERIOD(m)}
    AND m.valid_from < ifnull($1.valid_to, 1e18) AND $1.valid_from < ifnull(m.valid_to, 1e18)
    AND NOT EXISTS (SELECT 1 FROM group_periods t WHERE t.group_id = m.group_id
        AND t.valid_from <= :since AND ifnull(t.valid_to, 1e18) >= :until
        AND (starts_at >= :until OR t.ends_at <= :since));
-- define: MEMBERSHIP_TEXT
'group ' || p.name || ifnull(' (' || m.source || iif(m.role = 'staff', ', staff', '')
    || ifnull(', until ' || time_text(m.ends_at), '') || ', ' || {MADE_BY(m)} || ')', '') || ' > ';
-- Explains a user's access between `since` and `until` by the facts that gave it. `began` is 0 if
-- the period began earlier.
-- name: db_access_period(int user_id, int export_id, int home_of, int since, int until, int root_on,
--   text mode, int began, int ended, int server_id) -> json
WITH {UNBROKEN},
chains (text, made, began, writes, holder, ends_at) AS MATERIALIZED (SELECT * FROM (
    SELECT iif(g.user_id, '', {MEMBERSHIP_TEXT}) || g.mode || ' grant'
        || iif(g.user_id, ' to the user', iif(g.role IS NULL, '', ' to its staff'))
        || ' (' || ifnull('until ' || time_text(g.ends_at) || ', ', '') || {MADE_BY(g)} || ')',
        g.valid_from, max(g.valid_from, ifnull(m.valid_from, 0)), g.mode = 'rw',
        iif(g.user_id, 'a personal grant', iif(g.role IS NULL, 'group ', 'staff of ') || p.name),
        (SELECT min(e) FROM (SELECT g.ends_at AS e UNION ALL SELECT ends_at FROM group_periods t
            WHERE t.group_id = g.group_id AND t.valid_from < :until AND ifnull(t.valid_to, 1e18) >= :until))
    FROM grants g LEFT JOIN groups p ON p.id = g.group_id
    LEFT JOIN memberships m ON m.role = ifnull(g.role, m.role) AND {IS_MEMBER_THEN(g)}
    WHERE g.export_id = :export_id AND {IN_PERIOD(g)}
        AND (g.user_id = :user_id OR g.group_id = 1 OR m.user_id)
    UNION ALL SELECT 'root on ' || {NODE_NAME} || ', a team''s node (' || {MADE_BY(a)} || ')',
        valid_from, valid_from, 2, 'root on ' || {NODE_NAME}, ends_at
    FROM assignments a WHERE user_id = :user_id AND node_id = :root_on AND sudo AND {IN_PERIOD(a)}
    UNION ALL SELECT 'their own home (' || {MADE_BY(s)} || ')', valid_from, valid_from, 2,
        'their own home', ends_at
    FROM unbroken s WHERE :export_id = 0 AND :root_on = 0) ORDER BY 4 DESC, 3),
origin AS (SELECT actor, reason FROM journal WHERE time = (SELECT made FROM chains) LIMIT 1),
enforced AS (SELECT time FROM enforcements
    WHERE server_id = :server_id AND :ended AND clock >= :ended ORDER BY clock LIMIT 1)
SELECT {LOGIN_AT_SINCE} AS login, uid, :mode AS mode,
    (SELECT group_concat(text, '; ') FROM chains) AS via,
    ifnull(nullif(:began, 0), (SELECT max(valid_from, ifnull(starts_at, 0),
        (SELECT ifnull(min(began), 0) FROM chains WHERE writes OR :mode = 'ro'))
        FROM unbroken)) AS "since@",
    (SELECT actor FROM origin) AS granted_by, (SELECT reason FROM origin) AS reason,
    {WITHDRAWN}, (SELECT time FROM enforced) AS "enforced@",
    CASE WHEN NOT :ended THEN 'holds' WHEN :server_id AND NOT EXISTS (SELECT 1 FROM enforced)
        THEN 'not enforced' ELSE 'withdrawn' END AS status, login AS login_now, name,
    ifnull((SELECT name FROM exports WHERE id = :export_id),
        (SELECT 'home of ' || login FROM users WHERE id = :home_of)) AS target,
    (SELECT group_concat(DISTINCT holder) FROM chains) AS through,
    (SELECT json_group_array(json_object('holder', holder,
        'permission', iif(writes = 1 OR writes = 2 AND :mode = 'rw', 'read and write', 'read only'),
        'since', time_text(made), 'until', time_text(ends_at),
        'cause', (SELECT {ACTOR_AND_REASON} FROM journal WHERE time = made)))
        FROM chains) AS "grants*"
FROM users WHERE id = :user_id;

-- The same three questions for a node. Whoever is in a pool's group may lose it to an owner, so
-- every change is one for anyone.
-- define: NODE_CONCERNED
placed AS (SELECT * FROM pool_nodes WHERE node_id = :node_id),
admitted AS (SELECT * FROM pool_groups WHERE pool_id IN (SELECT pool_id FROM placed)),
members AS (SELECT * FROM memberships WHERE group_id IN (SELECT group_id FROM admitted)),
owners AS (SELECT * FROM assignments WHERE node_id = :node_id),
concerned AS (SELECT user_id FROM members UNION SELECT user_id FROM owners
    UNION SELECT id FROM (SELECT 1 FROM admitted WHERE group_id = 1 LIMIT 1) CROSS JOIN users);
-- name: db_node_concerned_by_login(int node_id) -> ints
WITH {NODE_CONCERNED} SELECT id FROM users WHERE id > 0 AND id IN concerned ORDER BY +login;
-- name: db_node_change_times(int node_id, int since, int until) -> each change_time_row
WITH {NODE_CONCERNED},
facts (a, b, c, d) AS (SELECT valid_from, valid_to, NULL, NULL FROM placed
    UNION ALL SELECT valid_from, valid_to, NULL, NULL FROM admitted
    UNION ALL SELECT valid_from, valid_to, ends_at, NULL FROM members
    UNION ALL SELECT valid_from, valid_to, ends_at, starts_at FROM owners
    UNION ALL SELECT valid_from, valid_to, ends_at, starts_at FROM group_periods
        WHERE group_id IN (SELECT group_id FROM admitted)
    UNION ALL SELECT valid_from, valid_to, NULL, NULL FROM node_states WHERE node_id = :node_id
    UNION ALL SELECT valid_from, valid_to, NULL, NULL FROM node_holds WHERE node_id = :node_id
    UNION ALL SELECT valid_from, valid_to, ends_at, starts_at FROM user_states
        WHERE user_id IN concerned)
SELECT DISTINCT CASE column1 WHEN 1 THEN a WHEN 2 THEN b WHEN 3 THEN c ELSE d END AS time, 0
FROM facts, (VALUES (1), (2), (3), (4))
WHERE time > :since AND time < max(:until, now() + 1) ORDER BY 1;
-- name: db_node_period(int user_id, int node_id, int since, int until, text mode, int began,
--   int ended) -> json
WITH {UNBROKEN},
owned AS (SELECT * FROM assignments a
    WHERE user_id = :user_id AND node_id = :node_id AND {IN_PERIOD(a)}),
chains (text, made, began, holder) AS MATERIALIZED (SELECT * FROM (
    SELECT 'assigned' || iif(sudo, ' with sudo', '') || ' ('
        || ifnull('until ' || time_text(ends_at) || ', ', '') || {MADE_BY(a)} || ')',
        valid_from, max(valid_from, ifnull(starts_at, 0)), 'an assignment' FROM owned a
    UNION ALL SELECT {MEMBERSHIP_TEXT} || 'pool ' || o.name
        || iif(g.valid_from, ' (' || {MADE_BY(g)} || ')', ''),
        g.valid_from, max(g.valid_from, n.valid_from, ifnull(m.valid_from, 0)), 'group ' || p.name
    FROM pool_nodes n JOIN pool_groups g USING (pool_id) JOIN pools o ON o.id = pool_id
    JOIN groups p ON p.id = g.group_id LEFT JOIN memberships m ON {IS_MEMBER_THEN(g)}
    WHERE n.node_id = :node_id AND (g.group_id = 1 OR m.user_id)
        AND max(n.valid_from, g.valid_from) < :until
        AND min(ifnull(n.valid_to, 1e18), ifnull(g.valid_to, 1e18)) > :since
        AND NOT EXISTS (SELECT 1 FROM owned WHERE valid_from <= :since
            AND min(ifnull(valid_to, 1e18), ifnull(ends_at, 1e18)) >= :until)) ORDER BY 3),
origin AS (SELECT actor, reason FROM journal WHERE time = (SELECT made FROM chains) LIMIT 1)
SELECT {LOGIN_AT_SINCE} AS login, uid, :mode AS mode,
    (SELECT group_concat(text, '; ') FROM chains) AS via,
    ifnull(nullif(:began, 0), (SELECT max(valid_from, ifnull(starts_at, 0),
        (SELECT ifnull(min(began), 0) FROM chains)) FROM unbroken)) AS "since@",
    (SELECT actor FROM origin) AS granted_by, (SELECT reason FROM origin) AS reason,
    {WITHDRAWN}, NULL AS enforced, iif(:ended, 'withdrawn', 'holds') AS status, login AS login_now,
    name, {HOST_NAME(:node_id)} AS target,
    (SELECT group_concat(DISTINCT holder) FROM chains) AS through
FROM users WHERE id = :user_id;

-- name: db_review_exports(int time, int only) -> all review_export_row(int id, text name, text kind,
--   text path, bool audited)
SELECT id, name, kind, path, p.audited FROM exports JOIN export_spans p ON export_id = id
WHERE valid_from <= :time AND min(ifnull(removed_at, 1e18), ifnull(valid_to, 1e18)) > :time
    AND :only IN (0, id) ORDER BY name;

-- The servers and exports that had sec=sys then.
-- name: db_review_without_kerberos(int time, int only) -> json
SELECT name FROM hosts JOIN servers USING (id)
WHERE NOT :only AND enrolled_at <= :time AND {LASTS(removed_at)} AND {SECURITY_THEN(servers)} = 'sys'
UNION ALL SELECT name FROM exports JOIN servers ON servers.id = server_id
WHERE :only IN (0, exports.id) AND {LASTS(removed_at)}
    AND ifnull({SECURITY_THEN(exports)}, iif(:only, {SECURITY_THEN(servers)}, '')) = 'sys';

-- define: DURATION
CASE WHEN $1 < 120000 THEN format('%.1f s', ($1) / 1e3)
    WHEN $1 < 7200000 THEN format('%d min', ($1) / 60000)
    WHEN $1 < 172800000 THEN format('%.1f h', ($1) / 36e5)
    ELSE format('%.1f days', ($1) / 864e5) END;
-- define: FACT_END
min(ifnull(valid_to, ends_at), ifnull(ends_at, valid_to));
-- Someone has left when their time as an active user ran out, or was closed and no other followed.
-- name: db_review_leavers(int since, int until, int export_id) -> json
WITH {CONCERNED(0)},
ends AS (SELECT user_id, {FACT_END} AS left_at FROM user_states s WHERE state = 'active'
    AND (NOT :export_id OR user_id IN concerned)
    AND NOT EXISTS (SELECT 1 FROM user_states WHERE user_id = s.user_id AND state = 'active'
        AND valid_from = s.valid_to AND valid_from < ifnull(s.ends_at, 1e18))),
waits AS (SELECT l.*, h.id AS server, (SELECT min(time) FROM enforcements WHERE server_id = h.id
        AND clock = (SELECT min(clock) FROM enforcements
            WHERE server_id = h.id AND clock >= left_at)) AS cut
    FROM ends l LEFT JOIN hosts h ON kind = 'server'
        AND enrolled_at < left_at AND ifnull(removed_at, 1e18) > left_at
        AND EXISTS (SELECT 1 FROM enforcements WHERE server_id = h.id AND clock < left_at)
    WHERE left_at >= :since AND left_at < :until),
leavers AS (SELECT user_id, left_at, count(server) AS servers,
    iif(count(cut) = count(server), max(cut), NULL) AS cut FROM waits GROUP BY user_id, left_at)
SELECT login, name, left_at AS "left@", cut AS "cut@", ifnull((SELECT state FROM user_states
        WHERE user_id = u.id AND valid_from = left_at), 'removed') AS state,
    ifnull((SELECT {ACTOR_AND_REASON} FROM journal WHERE time = left_at), 'an end date') AS cause,
    iif(cut, {DURATION(cut - left_at)}, iif(servers, 'not yet', 'no server')) AS delay,
    (SELECT count(*) FROM blocks b CROSS JOIN events e INDEXED BY events_by_person
        ON e.id >> 15 = +b.id AND ifnull(e.uid, e.login) = +u.uid
        WHERE latest > left_at AND time > left_at AND time < ifnull((SELECT min(valid_from)
            FROM user_states WHERE user_id = u.id AND state = 'active'
                AND valid_from > left_at), 1e18)
        AND action NOT IN ('login-refused', 'sudo-refused', 'deny')) AS afterwards
FROM leavers JOIN users u ON u.id = user_id ORDER BY left_at, login;

-- name: db_review_roots(int since, int until) -> json
SELECT {USER_LOGIN} AS login, json_array({NODE_NAME}) AS "hosts*", 'a node of their own' AS how,
    valid_from AS "since@", {FACT_END} AS "until@",
    (SELECT {ACTOR_AND_REASON} FROM journal WHERE time = valid_from) AS cause
FROM assignments a WHERE sudo AND {IN_PERIOD(a)}
UNION ALL SELECT login, json_group_array(name), CASE WHEN {MANAGES(login)} THEN 'management account'
        WHEN accepted OR kind = 'server' THEN 'local administrator'
        ELSE 'local administrator, not approved' END AS how,
    NULL, NULL, 'as the hosts last reported'
FROM host_accounts JOIN hosts h ON id = host_id
WHERE removed_at IS NULL AND (privileged OR login = ssh_user) AND login != 'root'
GROUP BY login, how;

-- name: db_review_first_time(int since) -> int
SELECT max(:since, ifnull(min(time), 0))
FROM (SELECT min(time) AS time FROM journal UNION ALL SELECT min(earliest) FROM blocks);
-- name: db_review_activity(int since, int until, int start, int width, text actions,
--   int export_id) -> json
WITH RECURSIVE bars (start) AS (SELECT :start
    UNION ALL SELECT start + :width FROM bars WHERE start + :width < :until),
counts AS MATERIALIZED (SELECT start, value AS action, (SELECT count(*)
        FROM blocks b CROSS JOIN events e INDEXED BY events_by_action
        ON e.id >> 15 = +b.id AND e.action = a.value WHERE earliest < start + :width
            AND latest >= start AND time >= max(start, :since)
            AND time < min(start + :width, :until) AND (NOT :export_id
                OR export IN (SELECT name FROM export_names WHERE export_id = :export_id))) AS n
    FROM bars, json_each('["' || replace(:actions, '|', '","') || '"]') a)
SELECT strftime('%m-%d', start / 1000, 'unixepoch') AS day,
    sum(n * (action = 'login')) AS logins, sum(n * (action = 'sudo')) AS sudo,
    sum(n * (action GLOB '*-refused' OR action = 'deny')) AS refusals,
    sum(n * (action IN ('open', 'read', 'list'))) AS reads,
    sum(n * (action IN ('write', 'create', 'delete', 'move-from', 'change'))) AS writes
FROM counts GROUP BY start ORDER BY start;

-- name: db_review_gaps() -> json
SELECT time AS "since@", until AS "until@", {DURATION(until - time)} AS length, host, source,
    CASE WHEN source GLOB '*-trace' THEN 'file access' WHEN source GLOB 'node-*' THEN 'logins and sudo'
        WHEN source GLOB 'server-*' THEN 'logins, sudo and mounts' ELSE 'everything' END AS log,
    format('%d %d', time / 60000, until / 60000) AS minutes, export, detail FROM gaps ORDER BY time;
-- `actions` is a JSON object with the words for each action. What one command did alike to several
-- is one row. With an export, only what could bear on it counts.
-- name: db_review_changes(int since, int until, text actions, int export_id) -> json
WITH {CONCERNED(0)},
logins AS (SELECT login FROM login_spans WHERE user_id IN concerned),
granted AS (SELECT name FROM groups WHERE id IN (SELECT group_id FROM given))
SELECT min(seq) AS seq, time AS "time@", actor, a.value AS change,
    json_group_array(subject) AS "subjects*", iif(action = 'user.add', '', detail) AS shown, reason
FROM journal JOIN json_each(:actions) a ON a.key = action
WHERE time >= :since AND time < :until AND (NOT :export_id OR CASE
    WHEN action GLOB 'export.*'
        THEN subject IN (SELECT name FROM export_names WHERE export_id = :export_id)
    WHEN action GLOB '*-member'
        THEN EXISTS (SELECT 1 FROM granted WHERE instr(detail || ' ', ' ' || name || ' '))
    WHEN action GLOB 'user.*' THEN subject IN logins ELSE action GLOB 'audit.*' END)
GROUP BY time, action, shown ORDER BY min(seq) DESC;
-- Those whose account no date and no group will ever end.
-- name: db_review_unending(int time) -> texts
SELECT {USER_LOGIN} FROM user_states s WHERE state = 'active' AND ends_at IS NULL AND {HELD}
    AND NOT EXISTS (SELECT 1 FROM memberships WHERE user_id = s.user_id AND {HELD}) ORDER BY 1;
