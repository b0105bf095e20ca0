-- Opens and closes the facts that give access; see facts.h.

-- The end date that :ends_at asks for, given that of the fact that is there.
-- define: WANTED_END
iif(:ends_at < 0, ends_at, nullif(:ends_at, 0));

-- name: db_membership_supersede(int group_id, int user_id, text source, text role, int ends_at)
--   -> superseded_row(text role, int ends_at)
UPDATE memberships SET valid_to = now()
WHERE group_id = :group_id AND user_id = :user_id AND source = :source AND {OPEN}
    AND (role != coalesce(:role, role) OR ends_at IS NOT {WANTED_END})
RETURNING role, ends_at;

-- name: db_membership_insert(int group_id, int user_id, text source, text role, int ends_at)
--   -> journal group.add-member
INSERT INTO memberships (group_id, user_id, source, role, ends_at, valid_from)
VALUES (:group_id, :user_id, :source, coalesce(:role, 'member'), nullif(:ends_at, 0), now())
ON CONFLICT DO NOTHING RETURNING {USER_LOGIN},
    'to ' || {GROUP_NAME} || iif(role = 'staff', ' as staff', '') || {UNTIL_TEXT}
    || ' (' || source || ')';

-- define: CLOSE_MEMBERSHIPS
UPDATE memberships SET valid_to = now()
WHERE {OPEN} AND $1 AND :group_id IN (0, group_id) AND source = coalesce(:source, source)
RETURNING {USER_LOGIN}, 'from ' || {GROUP_NAME} || ' (' || source || ')';
-- name: db_memberships_close_for_user(int group_id, int user_id, text source)
--   -> journal group.remove-member
{CLOSE_MEMBERSHIPS(user_id = :user_id)};
-- name: db_memberships_close_for_all(int group_id, text source) -> journal group.remove-member
{CLOSE_MEMBERSHIPS(true)};

-- A student who was put in a course by hand follows its roster or directory group once listed.
-- name: db_memberships_follow_rosters() -> journal group.remove-member
UPDATE memberships AS m SET valid_to = now()
WHERE {OPEN} AND source = 'manual' AND role = 'member'
    AND group_id IN (SELECT group_id FROM courses WHERE {OPEN})
    AND EXISTS (SELECT 1 FROM memberships WHERE {OPEN} AND group_id = m.group_id
        AND source IN ('roster', 'directory') AND user_id = m.user_id AND valid_from > m.valid_from)
RETURNING {USER_LOGIN}, 'from ' || {GROUP_NAME} || ' (manual), which now lists them';

-- name: db_grant_supersede(int export_id, int group_id, int user_id, text role, text mode,
--   int ends_at) -> int
UPDATE grants SET valid_to = now()
WHERE export_id = :export_id AND group_id IS nullif(:group_id, 0) AND user_id IS nullif(:user_id, 0)
    AND role IS :role AND {OPEN} AND (mode != :mode OR ends_at IS NOT {WANTED_END})
RETURNING ends_at;

-- define: GRANTED_TO
coalesce('the ' || role || ' of ', '') || {GRANTEE};

-- name: db_grant_insert(int export_id, int group_id, int user_id, text role, text mode,
--   int ends_at) -> journal export.grant
INSERT INTO grants (export_id, group_id, user_id, role, mode, ends_at, valid_from) VALUES
    (:export_id, nullif(:group_id, 0), nullif(:user_id, 0), :role, :mode,
        nullif(:ends_at, 0), now())
ON CONFLICT DO NOTHING RETURNING {EXPORT_NAME}, mode || ' to ' || {GRANTED_TO} || {UNTIL_TEXT};

-- Here and for assignments, 0 stands for any.
-- name: db_grants_close(int export_id, int group_id, int user_id) -> journal export.revoke
UPDATE grants SET valid_to = now() WHERE {OPEN} AND :export_id IN (0, export_id)
    AND :group_id IN (0, group_id) AND :user_id IN (0, user_id)
RETURNING {EXPORT_NAME}, mode || ' from ' || {GRANTED_TO};

-- name: db_assignment_supersede(int node_id, int user_id, bool sudo, int ends_at) -> int
UPDATE assignments SET valid_to = now()
WHERE node_id = :node_id AND user_id = :user_id AND {OPEN}
    AND (sudo != :sudo OR ends_at IS NOT {WANTED_END})
RETURNING ends_at;

-- name: db_assignment_insert(int node_id, int user_id, bool sudo, int ends_at)
--   -> journal node.assign
INSERT INTO assignments (node_id, user_id, sudo, ends_at, valid_from)
VALUES (:node_id, :user_id, :sudo, nullif(:ends_at, 0), now()) ON CONFLICT DO NOTHING
RETURNING {NODE_NAME}, 'to ' || {USER_LOGIN} || iif(sudo, ' with sudo', '') || {UNTIL_TEXT};

-- name: db_assignments_close(int node_id, int user_id) -> journal node.release
UPDATE assignments SET valid_to = now()
WHERE {OPEN} AND :node_id IN (0, node_id) AND :user_id IN (0, user_id)
RETURNING {NODE_NAME}, 'from ' || {USER_LOGIN};

-- Closes those that a course gave to people who are no longer in it.
-- name: db_assignments_follow_groups() -> journal node.release
UPDATE assignments AS a SET valid_to = now() WHERE {OPEN} AND group_id IS NOT NULL AND NOT EXISTS
    (SELECT 1 FROM memberships WHERE {OPEN} AND group_id = a.group_id AND user_id = a.user_id)
RETURNING {NODE_NAME}, 'from ' || {USER_LOGIN};

-- name: db_pool_add(text name) -> journal pool.add
INSERT INTO pools (name) VALUES (:name) ON CONFLICT DO NOTHING RETURNING name, '';

-- name: db_pool_add_node(int pool_id, int node_id) -> journal pool.add-node
INSERT INTO pool_nodes VALUES (:pool_id, :node_id, now(), NULL) ON CONFLICT DO NOTHING
RETURNING {NODE_NAME}, 'to ' || {POOL_NAME};

-- name: db_pool_remove_node(int pool_id, int node_id) -> journal pool.remove-node
UPDATE pool_nodes SET valid_to = now() WHERE pool_id = :pool_id AND node_id = :node_id AND {OPEN}
RETURNING {NODE_NAME}, 'from ' || {POOL_NAME};

-- name: db_pool_add_group(int pool_id, int group_id) -> journal group.add-pool
INSERT INTO pool_groups VALUES (:pool_id, :group_id, now(), NULL) ON CONFLICT DO NOTHING
RETURNING {GROUP_NAME}, {POOL_NAME};

-- name: db_pool_remove_group(int pool_id, int group_id) -> journal group.remove-pool
UPDATE pool_groups SET valid_to = now() WHERE pool_id = :pool_id AND group_id = :group_id AND {OPEN}
RETURNING {GROUP_NAME}, {POOL_NAME};

-- name: db_pools_of_node(int node_id) -> ints
SELECT pool_id FROM pool_nodes WHERE node_id = :node_id AND {OPEN};

-- name: db_pools_of_group(int group_id) -> ints
SELECT pool_id FROM pool_groups WHERE group_id = :group_id AND {OPEN};

-- name: db_pool_name_if_empty(int id) -> text
SELECT name FROM pools WHERE id = :id AND id NOT IN (SELECT pool_id FROM pool_nodes WHERE {OPEN});

-- NULL only closes the present one.
-- name: db_storage_address_set(int node_id, text address) -> journal node.storage-address
UPDATE storage_addresses SET valid_to = now()
WHERE node_id = :node_id AND {OPEN} AND address IS NOT :address;
INSERT INTO storage_addresses SELECT :node_id, :address, now(), NULL WHERE :address NOTNULL
ON CONFLICT DO NOTHING RETURNING {NODE_NAME}, address;
