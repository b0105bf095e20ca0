-- The quotas of the hand-ins in courses' folders.

-- The students who need a project for their hand-in. Once one of a course has one, all get one.
-- name: db_hand_ins_without_project(int default_bytes) -> all new_hand_in_row(int export_id,
--   int user_id)
SELECT e.id, user_id FROM courses c CROSS JOIN exports e ON e.id = c.export_id
CROSS JOIN servers s ON s.id = e.server_id CROSS JOIN memberships m USING (group_id)
WHERE c.{OPEN} AND m.{OPEN} AND role = 'member' AND removed_at IS NULL AND quota_backend != 'none'
    AND (ifnull(hand_in_bytes, :default_bytes) OR hand_in_files
        OR e.id IN (SELECT export_id FROM hand_ins))
    AND NOT EXISTS (SELECT 1 FROM hand_ins h WHERE h.export_id = e.id AND h.user_id = m.user_id)
GROUP BY 1, 2;

-- name: db_hand_in_add(int export_id, int user_id, int project_id)
INSERT INTO hand_ins VALUES (:export_id, :user_id, :project_id);

-- name: db_hand_in_limits(int default_bytes, int default_files) -> all hand_in_limit_row(int export_id,
--   int user_id, int project_id, int bytes, int files)
SELECT id, user_id, h.project_id, ifnull(hand_in_bytes, :default_bytes),
    ifnull(hand_in_files, :default_files)
FROM exports CROSS JOIN hand_ins h ON export_id = id WHERE removed_at IS NULL ORDER BY 1, 2;

-- As for db_quota_set().
-- name: db_hand_in_quota_set(int export_id, int hand_in_bytes, int hand_in_files) -> journal quota.set
UPDATE exports
SET hand_in_bytes = {NEW_LIMIT(hand_in_bytes)}, hand_in_files = {NEW_LIMIT(hand_in_files)}
WHERE id = :export_id AND (hand_in_bytes, hand_in_files)
    IS NOT ({NEW_LIMIT(hand_in_bytes)}, {NEW_LIMIT(hand_in_files)})
RETURNING name,
    'each hand-in: ' || iif(hand_in_bytes = 0, 'no limit', coalesce(size_text(hand_in_bytes), 'default'))
    || coalesce(', ' || nullif(hand_in_files, 0) || ' files', '');

-- name: db_export_has_hand_in(int export_id) -> bool
SELECT 1 FROM courses WHERE export_id = :export_id;
