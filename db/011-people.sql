-- What hosts report gives no access, and is not journalled.

-- The gids from 1000 up that a host uses itself: each under the name of its group, and under the
-- login of every account whose primary group it is.
CREATE TABLE host_groups (
    host_id INTEGER NOT NULL REFERENCES hosts,
    name TEXT NOT NULL,
    gid INTEGER NOT NULL,
    is_private INTEGER NOT NULL DEFAULT 0, -- it is both: the group of that account alone
    PRIMARY KEY (gid, name, host_id)
) STRICT;
CREATE INDEX host_groups_by_host ON host_groups (host_id);
CREATE INDEX users_by_gid ON users (gid);

-- Users whose primary gid means someone else on a host.
CREATE VIEW gid_clashes AS
SELECT u.id AS user_id, u.login, u.gid, u.directory_id, h.name AS host, h.kind, g.host_id,
    g.name AS local_name, g.is_private
FROM users u CROSS JOIN host_groups g ON g.gid = u.gid AND g.name != u.login
CROSS JOIN hosts h ON h.id = g.host_id AND h.removed_at IS NULL;

ALTER TABLE hosts ADD COLUMN unreachable INTEGER NOT NULL DEFAULT 0; -- at the last try
ALTER TABLE lab ADD COLUMN sync_trouble TEXT; -- why the last sync did not go through

-- A temporary quota raises the one that would else hold, and never lowers it.

-- The user's own limit, else the largest of the groups'. NULL stands for the lab's default.
CREATE VIEW lasting_home_quotas AS
SELECT u.id AS user_id,
    coalesce(
        (SELECT bytes FROM quotas WHERE holder = 'user' AND holder_id = u.id AND ends_at IS NULL),
        (SELECT iif(min(bytes) = 0, 0, max(bytes)) FROM quotas WHERE holder = 'group' AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS bytes,
    coalesce(
        (SELECT files FROM quotas WHERE holder = 'user' AND holder_id = u.id AND ends_at IS NULL),
        (SELECT iif(min(files) = 0, 0, max(files)) FROM quotas WHERE holder = 'group' AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS files
FROM users u;

DROP VIEW home_quotas;
CREATE VIEW home_quotas AS
SELECT user_id,
    iif(t.bytes IS NULL, l.bytes, iif(0 IN (t.bytes, l.bytes), 0, max(t.bytes, ifnull(l.bytes, 0)))) AS bytes,
    iif(t.files IS NULL, l.files, iif(0 IN (t.files, l.files), 0, max(t.files, ifnull(l.files, 0)))) AS files
FROM lasting_home_quotas l
LEFT JOIN quotas t ON t.holder = 'user' AND t.holder_id = user_id AND t.ends_at IS NOT NULL;

DROP VIEW export_quotas;
CREATE VIEW export_quotas AS
SELECT e.id AS export_id,
    (SELECT iif(min(bytes) = 0, 0, max(bytes)) FROM quotas WHERE holder = 'export' AND holder_id = e.id) AS bytes,
    (SELECT iif(min(files) = 0, 0, max(files)) FROM quotas WHERE holder = 'export' AND holder_id = e.id) AS files
FROM exports e;
