-- Terms and their courses, and what becomes of a home once its user has left.

CREATE TABLE terms (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    grace_days INTEGER, -- NULL follows the setting
    closed_at INTEGER,
    -- As the last transaction saw it, so that the next one can journal the start and the end.
    phase TEXT NOT NULL CHECK (phase IN ('upcoming', 'running', 'ended', 'closed'))
) STRICT;

-- A group in a term. The group outlives it, and may be a course again in a later term.
CREATE TABLE courses (
    id INTEGER PRIMARY KEY,
    term_id INTEGER NOT NULL REFERENCES terms,
    group_id INTEGER NOT NULL REFERENCES groups,
    export_id INTEGER REFERENCES exports,
    assign_pool_id INTEGER REFERENCES pools,
    in_file INTEGER NOT NULL DEFAULT 0, -- it ends when the term's file stops naming it
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_courses ON courses (group_id) WHERE valid_to IS NULL;

-- What the term's file gave a course. A later file takes back these, and nothing given by hand.
CREATE TABLE course_items (
    course_id INTEGER NOT NULL REFERENCES courses,
    kind TEXT NOT NULL CHECK (kind IN ('pool', 'dataset', 'quota', 'roster', 'directory')),
    item_id INTEGER NOT NULL, -- of the pool or export; else 0
    PRIMARY KEY (course_id, kind, item_id)
) STRICT;

-- A home that is no longer in its place. While its user has a row here, none is made for them.
--   packed    the archive is verified, and the original may still be there
--   stored    only the archive is left
--   purging   a purge has begun
--   purged    nothing is left
CREATE TABLE archives (
    user_id INTEGER PRIMARY KEY REFERENCES users,
    phase TEXT NOT NULL CHECK (phase IN ('packed', 'stored', 'purging', 'purged')),
    path TEXT, -- NULL when there was no home to pack
    sha256 TEXT,
    bytes INTEGER,
    made_at INTEGER NOT NULL,
    came_back INTEGER NOT NULL DEFAULT 0 -- its user would be active again, if it were restored
) STRICT;

CREATE TABLE user_holds (
    user_id INTEGER PRIMARY KEY REFERENCES users,
    placed_at INTEGER NOT NULL
) STRICT;

-- Each notification that the hook has been given. `occasion` tells repeats of one event apart.
-- Like what hosts report, these are observations, and are not journalled.
CREATE TABLE notifications (
    user_id INTEGER NOT NULL REFERENCES users,
    event TEXT NOT NULL,
    occasion INTEGER NOT NULL,
    tried_at INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    PRIMARY KEY (user_id, event, occasion)
) STRICT;

CREATE INDEX all_memberships_by_user ON memberships (user_id);
CREATE INDEX all_user_states_by_user ON user_states (user_id);
CREATE INDEX assignments_by_user ON assignments (user_id);

-- Open memberships with the times between which they count. NULL is no bound.
CREATE VIEW membership_spans AS
SELECT m.group_id, m.user_id, m.source, m.role, p.starts_at,
    min(coalesce(m.ends_at, p.ends_at), coalesce(p.ends_at, m.ends_at)) AS ends_at
FROM memberships m LEFT JOIN group_periods p ON p.group_id = m.group_id AND p.valid_to IS NULL
WHERE m.valid_to IS NULL;

CREATE VIEW course_people AS
SELECT c.id AS course_id, m.user_id, max(m.role = 'staff') AS is_staff
FROM courses c JOIN memberships m ON m.group_id = c.group_id AND m.valid_to IS NULL
WHERE c.valid_to IS NULL
GROUP BY c.id, m.user_id;

-- Students who are to have a Spark of their course's pool, and have none.
CREATE VIEW students_without_spark AS
SELECT c.id AS course_id, u.id AS user_id, u.login
FROM courses c JOIN course_people p ON p.course_id = c.id JOIN users u ON u.id = p.user_id
WHERE c.assign_pool_id IS NOT NULL AND NOT p.is_staff AND NOT EXISTS
    (SELECT 1 FROM assignments a JOIN pool_nodes n ON n.node_id = a.node_id AND n.valid_to IS NULL
     WHERE a.user_id = u.id AND a.valid_to IS NULL AND n.pool_id = c.assign_pool_id);

-- The grace of the term that each user left last. NULL follows the setting.
CREATE VIEW user_graces AS
SELECT u.id AS user_id,
    (SELECT t.grace_days FROM memberships m
     LEFT JOIN courses c ON c.group_id = m.group_id
         AND (m.valid_to IS NULL OR m.valid_to >= c.valid_from)
         AND (c.valid_to IS NULL OR c.valid_to > m.valid_from)
     LEFT JOIN terms t ON t.id = c.term_id
     WHERE m.user_id = u.id
     ORDER BY min(ifnull(m.valid_to, 1e18), ifnull(t.ends_at, 1e18)) DESC, t.grace_days DESC
     LIMIT 1) AS days
FROM users u;
