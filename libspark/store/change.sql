-- The lab's own row, and the steps that every transaction takes.

-- name: db_lab() -> lab_row(text lab_id, int generation, int clock)
SELECT lab_id, generation, clock FROM lab;

-- name: db_lab_raise_clock(int time)
UPDATE lab SET clock = max(clock, :time);

-- name: db_lab_raise_generation(int generation)
UPDATE lab SET generation = max(generation, :generation);

-- name: db_lab_next_generation()
UPDATE lab SET generation = generation + 1, clock = now();

-- name: db_lab_has_enrolled_hosts() -> bool
SELECT 1 FROM hosts WHERE enrolled_at AND removed_at IS NULL;

-- define: EXPIRED
SET valid_to = now() WHERE {OPEN} AND ends_at <= now();

-- name: db_memberships_expire() -> journal group.expire-member
UPDATE memberships {EXPIRED} RETURNING {USER_LOGIN}, 'from ' || {GROUP_NAME};

-- name: db_grants_expire() -> journal export.expire-grant
UPDATE grants {EXPIRED} RETURNING {EXPORT_NAME}, 'of ' || {GRANTEE};

-- name: db_assignments_expire() -> journal node.expire-owner
UPDATE assignments {EXPIRED} RETURNING {NODE_NAME}, {USER_LOGIN};

-- name: db_quotas_expire() -> journal quota.expire
DELETE FROM quotas WHERE ends_at <= now()
RETURNING {QUOTA_HOLDER}, size_text(bytes);

-- name: db_change_sets_auditors() -> bool
SELECT 1 FROM journal WHERE time = now() AND (action, subject) = ('config.set', 'audit.group');

-- A new lab has lost nothing.
-- name: db_events_restart(text path) -> journal audit.restart
SELECT :path, 'the collected events were missing' FROM journal_head WHERE seq > 0;

-- name: db_lab_stamp() -> stamp_row(int generation, int unix_id, int project_id, int ganesha_id)
SELECT generation, {HIGHEST('id')}, {HIGHEST('project')}, {HIGHEST('ganesha')} FROM lab;
