-- Deadlines, and the groups that keep people in a course beyond its end; see late_groups.h.

-- Each course's folder, with the last course that it was for.
-- define: LAST_COURSE
(SELECT export_id, max(c.id) AS course_id, group_id, {GROUP_NAME} AS course, t.name AS term,
    t.starts_at, min(t.ends_at, ifnull(c.valid_to, t.ends_at)) AS ends_at, c.valid_to AS ended_at,
    assign_pool_id
 FROM courses c JOIN terms t ON t.id = term_id WHERE export_id NOTNULL GROUP BY export_id);

-- Who is in the last course of the folder $1, or was at its end, and whether a date cuts them short.
-- define: LAST_PEOPLE
(SELECT user_id, max(role) AS role, min(ifnull(m.ends_at < c.ends_at, false)) AS leaves_early
 FROM {LAST_COURSE} c JOIN memberships m ON m.group_id = c.group_id AND m.valid_to IS ended_at
 WHERE export_id = $1 GROUP BY user_id);

-- define: FOLDER_ROWS
SELECT e.id, e.name, kind, server_id, path, removed_at NOTNULL, group_id, course, term, starts_at,
    ends_at, ended_at NOTNULL, assign_pool_id NOTNULL, server_id IN (SELECT id FROM current_servers),
    (SELECT group_id FROM late_groups WHERE export_id = e.id)
FROM {LAST_COURSE} JOIN exports e ON e.id = export_id;

-- name: db_deadline_folder(int id) -> deadline_folder_row(int id, text name, text kind,
--   int server_id, text path, bool is_removed, int group_id, text course, text term, int starts_at,
--   int ends_at, bool has_ended, bool gives_sparks, bool has_server, int late_group_id)
{FOLDER_ROWS} WHERE e.id = :id;

-- By the name of the export, of the course, or of both course and term.
-- name: db_deadline_folder_named(text name) -> deadline_folder_row
{FOLDER_ROWS} WHERE e.name = :name OR course = :name COLLATE NOCASE
    OR course || '-' || term = :name COLLATE NOCASE
ORDER BY e.name = :name AND removed_at IS NULL DESC, course_id DESC LIMIT 1;

-- name: db_deadline_is_student(int export_id, int user_id) -> bool
SELECT 1 FROM {LAST_PEOPLE(:export_id)} WHERE user_id = :user_id AND role = 'member';

-- name: db_deadline_leaves_early(int export_id, int user_id) -> bool
SELECT leaves_early FROM {LAST_PEOPLE(:export_id)} WHERE user_id = :user_id;

-- define: DEADLINE_ROWS
SELECT export_id, name, user_id, due_at, marking_ends_at FROM deadlines WHERE {OPEN};

-- With a user, their extension.
-- name: db_deadline(int export_id, text name, int user_id) -> deadline_row(int export_id, text name,
--   int user_id, int due_at, int marking_ends_at)
{DEADLINE_ROWS} AND export_id = :export_id AND name = :name AND ifnull(user_id, 0) = :user_id;

-- name: db_deadlines_for_servers() -> all deadline_row
{DEADLINE_ROWS} AND export_id IN (SELECT id FROM exports WHERE removed_at IS NULL)
ORDER BY export_id, name, user_id;

-- define: DEADLINE_TEXT
name || coalesce(' for ' || {USER_LOGIN}, '') || ' at ' || time_text(due_at)
|| coalesce(', marking until ' || time_text(marking_ends_at), '');

-- define: SUPERSEDE_DEADLINE
UPDATE deadlines SET valid_to = now()
WHERE export_id = :export_id AND name = :name AND user_id IS $1 AND {OPEN}
    AND (due_at, ifnull(marking_ends_at, 0)) != (:due_at, $2);
-- define: INSERT_DEADLINE
INSERT INTO deadlines VALUES (:export_id, :name, $1, :due_at, nullif($2, 0), now(), NULL)
ON CONFLICT DO NOTHING RETURNING {EXPORT_NAME}, {DEADLINE_TEXT};

-- name: db_deadline_add(int export_id, text name, int due_at, int marking_ends_at)
--   -> journal deadline.add
{INSERT_DEADLINE(NULL, :marking_ends_at)};

-- name: db_deadline_set(int export_id, text name, int due_at, int marking_ends_at)
--   -> journal deadline.set
{SUPERSEDE_DEADLINE(NULL, :marking_ends_at)};
{INSERT_DEADLINE(NULL, :marking_ends_at)};

-- name: db_deadline_extend(int export_id, text name, int user_id, int due_at)
--   -> journal deadline.extend
{SUPERSEDE_DEADLINE(:user_id, 0)};
{INSERT_DEADLINE(:user_id, 0)};

-- define: REMOVE_DEADLINES
UPDATE deadlines SET valid_to = now() WHERE export_id = :export_id AND name = :name AND {OPEN};

-- Without a user, the deadline and all of its extensions.
-- name: db_deadline_remove(int export_id, text name, int user_id) -> journal deadline.remove
{REMOVE_DEADLINES} AND :user_id IN (0, user_id) RETURNING {EXPORT_NAME}, {DEADLINE_TEXT};

-- name: db_deadline_remove_overtaken(int export_id, text name, int due_at) -> journal deadline.remove
{REMOVE_DEADLINES} AND user_id NOTNULL AND due_at <= :due_at RETURNING {EXPORT_NAME}, {DEADLINE_TEXT};

-- name: db_deadline_was_removed(int export_id, text name) -> bool
SELECT min(valid_to NOTNULL) FROM deadlines WHERE export_id = :export_id AND name = :name;

-- name: db_deadlines_to_come(int export_id) -> text
SELECT DISTINCT name FROM deadlines WHERE export_id = :export_id AND {OPEN} AND due_at > now();

-- That the server of export e may lack a change to the deadline d.
-- define: IS_UNCONFIRMED
NOT EXISTS (SELECT 1 FROM current_servers s WHERE s.id = e.server_id AND (NOT pending
    OR applied_clock >= (SELECT max(ifnull(valid_to, valid_from)) FROM deadlines
        WHERE export_id = d.export_id AND name = d.name)));

-- name: db_deadlines_unconfirmed() -> all unconfirmed_row(text course, text name, text server)
SELECT DISTINCT e.name, d.name, {HOST_NAME(e.server_id)}
FROM deadlines d JOIN exports e ON e.id = export_id
WHERE removed_at IS NULL AND (e.server_id NOTNULL OR d.{OPEN}) AND {IS_UNCONFIRMED};

-- Without a folder, those of all that are still exported.
-- name: db_deadline_list(int export_id, text prefix) -> list
SELECT e.name AS course, d.name, due_at AS "at@",
    CASE WHEN removed_at THEN 'closed' WHEN {IS_UNCONFIRMED} THEN 'pending'
        WHEN due_at > now() THEN 'open' ELSE 'passed' END AS state,
    (SELECT json_group_array({USER_LOGIN}) FROM deadlines
     WHERE export_id = d.export_id AND name = d.name AND user_id NOTNULL AND {OPEN}) AS "extended*",
    marking_ends_at AS "mark_until@",
    iif(removed_at, path, :prefix || '/share/' || e.name) || '/collected/' || d.name AS path
FROM deadlines d JOIN exports e ON e.id = export_id
WHERE d.{OPEN} AND user_id IS NULL AND iif(:export_id, e.id = :export_id, removed_at IS NULL)
ORDER BY e.name, due_at, d.name;

-- name: db_deadline_students(int export_id, text name) -> all due_student_row(int id, text login,
--   int extended_to)
SELECT id, login, (SELECT due_at FROM deadlines
    WHERE export_id = :export_id AND name = :name AND user_id = id AND {OPEN})
FROM {LAST_PEOPLE(:export_id)} JOIN users ON id = user_id WHERE role = 'member' ORDER BY login;

-- A student stays for their extensions, and the staff for all extensions and for the marking.
-- name: db_late_people(int export_id, int after) -> all late_person_row(int user_id, text role,
--   int ends_at)
WITH people AS (SELECT user_id, role FROM {LAST_PEOPLE(:export_id)}
        WHERE NOT leaves_early AND (role = 'member' OR user_id NOT IN (SELECT user_id FROM archives))),
    ends AS (SELECT user_id, iif(user_id, due_at, marking_ends_at) AS ends_at FROM deadlines
        WHERE export_id = :export_id AND {OPEN}
            AND (user_id IS NULL OR user_id IN (SELECT user_id FROM people)))
SELECT p.user_id, role, max(ends_at) FROM people p JOIN ends ON role = 'staff' OR ends.user_id = p.user_id
WHERE ends_at > :after GROUP BY 1;

-- name: db_late_name_is_taken(text name) -> bool
SELECT 1 FROM groups WHERE name = :name AND removed_at IS NULL
UNION ALL SELECT 1 FROM exports WHERE name = :name AND removed_at IS NULL;

-- name: db_late_group_set(int export_id, int group_id)
INSERT OR REPLACE INTO late_groups (export_id, group_id) VALUES (:export_id, :group_id);

-- name: db_late_group_keep_folder(int export_id, bool keeps)
UPDATE late_groups SET keeps_folder = :keeps WHERE export_id = :export_id;

-- name: db_late_group_keeps_folder(int export_id) -> bool
SELECT keeps_folder FROM late_groups WHERE export_id = :export_id;

-- name: db_late_group_set_period(int group_id, int starts_at, int ends_at)
UPDATE group_periods SET valid_to = now()
WHERE group_id = :group_id AND {OPEN} AND (starts_at, ends_at) != (:starts_at, :ends_at);
INSERT INTO group_periods (group_id, starts_at, ends_at, valid_from)
VALUES (:group_id, :starts_at, :ends_at, now()) ON CONFLICT DO NOTHING;

-- name: db_late_pools(int export_id) -> ints
SELECT DISTINCT pool_id FROM {LAST_COURSE} c JOIN pool_groups p ON p.group_id = c.group_id
WHERE export_id = :export_id AND valid_to IS ended_at;

-- The grants that the course has for its whole term.
-- name: db_late_grants(int export_id) -> all late_grant_row(int export_id, bool writable,
--   bool staff_only)
SELECT DISTINCT g.export_id, mode = 'rw', role NOTNULL
FROM {LAST_COURSE} c JOIN grants g ON g.group_id = c.group_id
WHERE c.export_id = :export_id AND valid_to IS ended_at AND g.ends_at IS NULL
    AND g.export_id IN (SELECT id FROM exports WHERE removed_at IS NULL);

-- name: db_late_group_exports(int group_id) -> ints
SELECT DISTINCT export_id FROM grants WHERE group_id = :group_id AND {OPEN};

-- name: db_late_quota(int group_id) -> late_quota_row(int bytes, int files)
SELECT ifnull(bytes, -2), ifnull(files, -2) FROM quotas
WHERE holder = 'group' AND holder_id = :group_id AND ends_at IS NULL;

-- Nobody keeps through a late group what they have lost in the course.
-- name: db_late_members_follow_courses() -> journal group.remove-member
UPDATE memberships AS late SET valid_to = now()
WHERE {OPEN} AND source = 'deadline' AND group_id IN (SELECT group_id FROM late_groups)
    AND role IS NOT (SELECT max(role) FROM late_groups l JOIN {LAST_COURSE} c USING (export_id)
        JOIN memberships m ON m.group_id = c.group_id AND m.valid_to IS ended_at
        WHERE l.group_id = late.group_id AND m.user_id = late.user_id)
RETURNING {USER_LOGIN}, 'from ' || {GROUP_NAME} || ' (deadline), as from the course';

-- name: db_late_groups_over() -> all late_group_row(int export_id, int group_id, bool has_group,
--   bool ends_folder)
SELECT export_id, group_id, (SELECT removed_at IS NULL FROM groups WHERE id = group_id),
    keeps_folder AND (SELECT removed_at IS NULL FROM exports WHERE id = export_id)
FROM late_groups l WHERE NOT EXISTS
    (SELECT 1 FROM memberships WHERE group_id = l.group_id AND source = 'deadline' AND {OPEN});

-- name: db_late_group_forget(int export_id, int group_id)
UPDATE group_periods SET valid_to = now() WHERE group_id = :group_id AND {OPEN};
DELETE FROM late_groups WHERE export_id = :export_id;
