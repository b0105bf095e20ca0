-- Terms, and the groups that are their courses.

-- define: TERM_NAME
(SELECT name FROM terms WHERE id = term_id);
-- define: TERM_DATES
format('%s to %s', time_text(starts_at), time_text(ends_at))
|| coalesce(', ' || grace_days || ' days of grace', '');

-- name: db_term(text name) -> term_row(int id, text name, int starts_at, int ends_at,
--   int closed_at, text dates)
SELECT id, name, starts_at, ends_at, closed_at, {TERM_DATES} FROM terms WHERE name = :name;

-- A grace of -1 follows the setting.
-- name: db_term_add(text name, int starts_at, int ends_at, int grace_days) -> journal term.add
INSERT INTO terms (name, starts_at, ends_at, grace_days, phase)
VALUES (:name, :starts_at, :ends_at, nullif(:grace_days, -1), 'upcoming') ON CONFLICT DO NOTHING
RETURNING name, {TERM_DATES};

-- name: db_term_set(int id, int starts_at, int ends_at, int grace_days) -> journal term.set
UPDATE terms SET starts_at = :starts_at, ends_at = :ends_at, grace_days = nullif(:grace_days, -1)
WHERE id = :id
    AND (starts_at, ends_at, ifnull(grace_days, -1)) != (:starts_at, :ends_at, :grace_days)
RETURNING name, {TERM_DATES};
UPDATE terms SET phase = {TERM_PHASE} WHERE id = :id;

-- name: db_term_close(int id) -> journal term.close
UPDATE terms SET closed_at = now(), phase = 'closed' WHERE id = :id AND closed_at IS NULL
RETURNING name, '';

-- name: db_term_reopen(text name) -> journal term.reopen
UPDATE terms SET closed_at = NULL WHERE name = :name AND closed_at RETURNING name, '';

-- How many of those who have just left the term's courses are in no other group.
-- name: db_term_leavers(int id) -> int
SELECT count(*) FROM users u
WHERE NOT by_hand AND NOT EXISTS (SELECT 1 FROM memberships WHERE user_id = u.id AND {OPEN})
    AND EXISTS (SELECT 1 FROM memberships m JOIN courses c USING (group_id)
                WHERE m.user_id = u.id AND m.valid_to = now() AND c.term_id = :id);

-- define: COURSE_ROWS
SELECT id, group_id, {GROUP_NAME}, term_id, {TERM_NAME}, in_file,
    (SELECT id FROM exports WHERE id = export_id AND removed_at IS NULL)
FROM courses WHERE {OPEN};

-- name: db_course(int group_id) -> course_row(int id, int group_id, text name, int term_id,
--   text term, bool in_file, int export_id)
{COURSE_ROWS} AND group_id = :group_id;

-- name: db_courses(int term_id) -> all course_row
{COURSE_ROWS} AND term_id = :term_id;

-- The group also takes the term's dates.
-- name: db_course_open(int term_id, int group_id) -> journal term.add-course
UPDATE group_periods SET valid_to = now() WHERE group_id = :group_id AND {OPEN}
    AND (starts_at, ends_at) IS NOT (SELECT starts_at, ends_at FROM terms WHERE id = :term_id);
INSERT INTO group_periods (group_id, starts_at, ends_at, valid_from)
SELECT :group_id, starts_at, ends_at, now() FROM terms WHERE id = :term_id ON CONFLICT DO NOTHING;
INSERT INTO courses (term_id, group_id, valid_from) VALUES (:term_id, :group_id, now())
ON CONFLICT DO NOTHING RETURNING {GROUP_NAME}, 'to ' || {TERM_NAME};

-- Else the next sync would bring the members back.
-- name: db_course_unlink(int group_id) -> journal group.set
UPDATE groups SET ldap_dn = NULL WHERE id = :group_id AND ldap_dn NOTNULL
RETURNING name, 'no longer follows the directory';

-- name: db_course_end(int group_id) -> journal term.end-course
UPDATE group_periods SET valid_to = now() WHERE group_id = :group_id AND {OPEN};
UPDATE courses SET valid_to = now() WHERE group_id = :group_id AND {OPEN}
RETURNING {GROUP_NAME}, 'of ' || {TERM_NAME};

-- The export with the group's name, and where one would be made. Each term has folders of its own,
-- so that a course which runs again finds no old work. One that comes back within its term has its
-- folder again, wherever that is.
-- name: db_course_folder(int term_id, int group_id) -> course_folder_row(text name, int export_id,
--   bool is_own, int server_id, text path)
WITH own AS (SELECT export_id FROM courses WHERE term_id = :term_id AND group_id = :group_id)
SELECT g.name, named.id, named.id IN own, s.id,
    coalesce(former.path, s.root || '/terms/' || t.name || '/' || g.name, '')
FROM groups g JOIN terms t ON t.id = :term_id
LEFT JOIN exports named ON named.name = g.name AND named.removed_at IS NULL
LEFT JOIN exports former ON former.id =
    (SELECT max(id) FROM exports WHERE id IN own AND server_id IN (SELECT id FROM current_servers))
LEFT JOIN servers s ON s.id = coalesce(former.server_id, (SELECT min(id) FROM current_servers))
WHERE g.id = :group_id;

-- name: db_course_set_folder(int group_id, int export_id)
UPDATE courses SET export_id = :export_id WHERE group_id = :group_id AND {OPEN};

-- name: db_course_set_from_file(int id, int pool_id) -> journal term.set-course
UPDATE courses SET in_file = 1 WHERE id = :id;
UPDATE courses SET assign_pool_id = nullif(:pool_id, 0)
WHERE id = :id AND assign_pool_id IS NOT nullif(:pool_id, 0)
RETURNING {GROUP_NAME},
    coalesce('a Spark each from ' || (SELECT name FROM pools WHERE id = :pool_id), 'no Sparks');

-- name: db_course_set_first_day(int id, bool is_due, bool sudo) -> journal term.set-course
UPDATE courses SET first_day_sudo = iif(:is_due, :sudo, NULL)
WHERE id = :id AND first_day_sudo IS NOT iif(:is_due, :sudo, NULL)
RETURNING {GROUP_NAME}, iif(:is_due, 'Sparks are handed out on the first day' || iif(:sudo, ', with sudo', ''),
    'no more Sparks wait for the first day');

-- name: db_courses_at_first_day() -> all first_day_row(int id, int group_id, text name, text term,
--   text pool, bool sudo)
SELECT c.id, group_id, {GROUP_NAME}, t.name, p.name, first_day_sudo
FROM courses c JOIN terms t ON t.id = term_id JOIN pools p ON p.id = assign_pool_id
WHERE {OPEN} AND first_day_sudo NOTNULL AND starts_at <= now() ORDER BY c.id;

-- name: db_group_is_used_outside_terms(int id) -> bool
SELECT 1 FROM groups WHERE id = :id AND id NOT IN (SELECT group_id FROM courses WHERE {OPEN})
    AND (ldap_dn NOTNULL OR id IN (SELECT group_id FROM memberships WHERE {OPEN}
                                   UNION ALL SELECT group_id FROM grants WHERE {OPEN}
                                   UNION ALL SELECT group_id FROM pool_groups WHERE {OPEN}));

-- name: db_course_take_items(int id, text kind) -> ints
DELETE FROM course_items WHERE course_id = :id AND kind = :kind RETURNING item_id;

-- name: db_course_add_item(int id, text kind, int item_id)
INSERT OR IGNORE INTO course_items VALUES (:id, :kind, :item_id);

-- name: db_course_staff_named(int group_id, text login) -> int
SELECT user_id FROM memberships JOIN users u ON u.id = user_id
WHERE (login = :login OR u.id IN (SELECT user_id FROM former_logins WHERE login = :login))
    AND group_id = :group_id AND source = 'term' AND {OPEN};

-- name: db_course_exports(int group_id, bool only_writable) -> ints
SELECT export_id FROM grants
WHERE group_id = :group_id AND role IS NULL AND (mode = 'rw' OR NOT :only_writable) AND {OPEN};

-- name: db_course_size(int id, int group_id) -> course_size_row(int students, int staff,
--   int sparks)
SELECT sum(NOT is_staff), sum(is_staff),
    (SELECT count(*) FROM assignments WHERE group_id = :group_id AND {OPEN})
FROM course_people WHERE course_id = :id;

-- name: db_course_assignments(int id) -> all course_assignment_row(int node_id, int user_id,
--   bool is_in_pool, bool is_student, bool is_alone)
SELECT node_id, user_id,
    node_id IN (SELECT node_id FROM pool_nodes WHERE pool_id = c.assign_pool_id AND {OPEN}),
    user_id IN (SELECT user_id FROM course_people WHERE course_id = :id AND NOT is_staff),
    (SELECT count(*) = 1 FROM assignments WHERE node_id = a.node_id AND {OPEN})
FROM assignments a JOIN courses c USING (group_id) WHERE c.id = :id AND a.{OPEN};

-- name: db_course_students_waiting(int id) -> all student_row(int id, text login)
SELECT user_id, login FROM students_without_spark WHERE course_id = :id ORDER BY login;

-- The nodes of the course's pool, the enrolled ones first. `root_holder` is -1 for several.
-- name: db_course_nodes(int id) -> all course_node_row(int id, text state,
--   int last_owner, int root_holder, bool has_owner, bool is_server, bool serves_others_before_term)
SELECT n.id, ifnull(n.state, 'new'),
    (SELECT user_id FROM assignments WHERE node_id = n.id ORDER BY valid_to DESC LIMIT 1),
    (SELECT iif(count(*) > 1, -1, max(user_id)) FROM root_holders WHERE node_id = n.id),
    EXISTS (SELECT 1 FROM assignments WHERE node_id = n.id AND {OPEN}),
    EXISTS (SELECT 1 FROM current_servers WHERE machine = n.machine),
    t.starts_at > now() AND EXISTS (
        SELECT 1 FROM pool_nodes o JOIN pool_groups g USING (pool_id)
        WHERE o.node_id = n.id AND o.{OPEN} AND g.{OPEN} AND (g.group_id = 1 OR EXISTS (
            SELECT 1 FROM membership_spans
            WHERE group_id = g.group_id AND ifnull(starts_at, 0) < t.starts_at AND {NOT_OVER})))
FROM courses c JOIN terms t ON t.id = c.term_id
JOIN pool_nodes p ON p.pool_id = c.assign_pool_id AND p.{OPEN}
JOIN current_nodes n ON n.id = p.node_id
WHERE c.id = :id ORDER BY n.enrolled_at IS NULL, n.id;

-- name: db_assignments_close_other_start(int node_id, int starts_at)
UPDATE assignments SET valid_to = now()
WHERE node_id = :node_id AND starts_at != :starts_at AND {OPEN};

-- name: db_assignment_set_course(int node_id, int group_id, int starts_at)
UPDATE assignments SET group_id = :group_id, starts_at = :starts_at
WHERE node_id = :node_id AND valid_from = now() AND {OPEN};

-- define: HEADCOUNT
(SELECT count(DISTINCT user_id) FROM course_people JOIN courses c ON c.id = course_id WHERE $1);
-- A closed term shows the courses that it had at its close.
-- define: COURSES_OF_TERM
courses k WHERE k.term_id = t.id AND k.valid_to IS t.closed_at;
-- define: TERM_FIELDS
name, {TERM_PHASE} AS state, starts_at AS "start@", ends_at AS "end@",
coalesce(grace_days, :usual_grace) AS grace_days, closed_at AS "closed_at@",
{HEADCOUNT(c.term_id = t.id AND NOT is_staff)} AS students,
{HEADCOUNT(c.term_id = t.id AND is_staff)} AS staff;

-- name: db_term_list(int usual_grace) -> list
SELECT {TERM_FIELDS}, (SELECT json_group_array({GROUP_NAME}) FROM {COURSES_OF_TERM}) AS "courses*"
FROM terms t ORDER BY starts_at, name;

-- name: db_term_show(int id, int usual_grace, int usual_hand_in) -> object
SELECT {TERM_FIELDS}, (SELECT json_group_array(json_object(
    'name', {GROUP_NAME},
    'students', {HEADCOUNT(c.id = k.id AND NOT is_staff)},
    'staff', {HEADCOUNT(c.id = k.id AND is_staff)},
    'pools', (SELECT json_group_array({POOL_NAME}) FROM pool_groups
        WHERE group_id = k.group_id AND {OPEN} AND k.{OPEN}),
    'datasets', (SELECT json_group_array(DISTINCT {EXPORT_NAME}) FROM grants
        WHERE group_id = k.group_id AND export_id != k.export_id AND {IN_FORCE} AND k.{OPEN}),
    'quota_bytes', (SELECT nullif(bytes, 0) FROM quotas
        WHERE holder = 'group' AND holder_id = k.group_id AND k.{OPEN}),
    'hand_in_quota_bytes', (SELECT nullif(ifnull(hand_in_bytes, :usual_hand_in), 0) FROM exports
        WHERE id = k.export_id),
    'nodes', (SELECT json_group_array({NODE_NAME}) FROM assignments
        WHERE group_id = k.group_id AND {IN_FORCE} AND k.{OPEN}),
    'without_spark', (SELECT json_group_array(login) FROM students_without_spark
        WHERE course_id = k.id AND t.ends_at > now()),
    'path', (SELECT path FROM exports WHERE id = k.export_id)))
    FROM {COURSES_OF_TERM}) AS "courses*"
FROM terms t WHERE id = :id;
