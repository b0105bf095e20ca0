-- A server now keeps its own record of the rules that may be in force.
DROP TABLE attempts;

-- What hosts report gives no access, and is not journalled.

-- A home or an export's folder whose owner, mode or ACL could not be set. No export rule names it.
CREATE TABLE wrong_folders (
    server_id INTEGER NOT NULL REFERENCES servers,
    path TEXT NOT NULL,
    PRIMARY KEY (server_id, path)
) STRICT;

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
ALTER TABLE lab ADD COLUMN sync_error TEXT; -- why the last sync did not go through

-- When `user add` gave the user's ends_at, which then yields to courses. NULL for a date that cuts short.
ALTER TABLE users ADD COLUMN kept_at INTEGER;
INSERT INTO watched_columns VALUES ('users', 'kept_at');

-- A temporary quota raises the one that would else hold, and never lowers it.

-- bytes and files are the lasting limits: the user's own, else the largest of the groups'. NULL stands
-- for the lab's default. The temporary ones are the user's, and the groups' unless the user has a lasting one.
DROP VIEW home_quotas;
CREATE VIEW home_quotas AS
SELECT u.id AS user_id,
    coalesce(own.bytes,
        (SELECT iif(min(bytes) = 0, 0, max(bytes)) FROM quotas
         WHERE holder = 'group' AND ends_at IS NULL AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS bytes,
    (SELECT iif(min(bytes) = 0, 0, max(bytes)) FROM quotas WHERE ends_at IS NOT NULL
        AND (holder = 'user' AND holder_id = u.id OR holder = 'group' AND own.bytes IS NULL AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS temporary_bytes,
    coalesce(own.files,
        (SELECT iif(min(files) = 0, 0, max(files)) FROM quotas
         WHERE holder = 'group' AND ends_at IS NULL AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS files,
    (SELECT iif(min(files) = 0, 0, max(files)) FROM quotas WHERE ends_at IS NOT NULL
        AND (holder = 'user' AND holder_id = u.id OR holder = 'group' AND own.files IS NULL AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS temporary_files
FROM users u LEFT JOIN quotas own ON own.holder = 'user' AND own.holder_id = u.id AND own.ends_at IS NULL;

DROP VIEW export_quotas;
CREATE VIEW export_quotas AS
SELECT e.id AS export_id,
    iif(0 IN (l.bytes, t.bytes), 0, max(l.bytes, ifnull(t.bytes, 0))) AS bytes,
    iif(0 IN (l.files, t.files), 0, max(l.files, ifnull(t.files, 0))) AS files
FROM exports e
LEFT JOIN quotas l ON l.holder = 'export' AND l.holder_id = e.id AND l.ends_at IS NULL
LEFT JOIN quotas t ON t.holder = 'export' AND t.holder_id = e.id AND t.ends_at IS NOT NULL;

-- host_addresses now also keeps a node's former storage address, until it is seen to be gone there.
-- Meanwhile the node that it has passed to has a hold of the kind 'address'.
CREATE INDEX host_addresses_by_address ON host_addresses (address);

-- Storage addresses that another node may still have.
CREATE VIEW contested_addresses AS
SELECT a.address, n.id AS node_id, n.name AS node, h.id AS holder_id, h.name AS holder
FROM current_nodes n JOIN host_addresses a ON a.address = n.storage_address
JOIN hosts h ON h.id = a.host_id AND h.kind = 'node' AND h.id != n.id
WHERE n.state != 'new';

-- Removed hosts whose machine has been enrolled again, under any name, and perhaps reinstalled.
CREATE VIEW returned_hosts AS
SELECT h.id FROM hosts h LEFT JOIN nodes USING (id)
WHERE h.removed_at IS NOT NULL AND EXISTS (
    SELECT 1 FROM hosts o LEFT JOIN nodes n USING (id)
    WHERE o.kind = h.kind AND (o.machine = h.machine OR n.serial = nodes.serial)
        AND o.enrolled_at AND (o.removed_at IS NULL OR o.enrolled_at > h.removed_at));

-- Removed hosts that still have sparklab's files, or an address that another node waits for.
CREATE VIEW leaving_hosts AS
SELECT id, kind, name, trouble, contacted_at, cleaned_at IS NULL AS needs_cleaning,
    name || iif(EXISTS (SELECT 1 FROM hosts WHERE (kind, name) = (h.kind, h.name) AND removed_at IS NULL),
        ' (removed)', '') AS label
FROM hosts h WHERE removed_at IS NOT NULL AND enrolled_at
    AND (cleaned_at IS NULL OR id IN (SELECT holder_id FROM contested_addresses));

CREATE VIEW pending_hosts AS
SELECT id, kind, name, applied_generation, trouble IS NOT NULL AS has_error, 0 AS removed, contacted_at,
    coalesce(trouble, iif(enrolled_at, 'not applied yet', 'not enrolled')) AS detail
FROM hosts WHERE removed_at IS NULL AND applied_generation < wanted_generation
UNION ALL SELECT id, kind, label, 0, 1, 1, contacted_at,
    iif(needs_cleaning,
        'removed, but it still has sparklab''s files' || coalesce(' (' || trouble || ')', '') || '; if it is gone for good',
        'removed, but last seen with an address that is now another node''s; once it is off or has another')
    || format(', run `sparklab %s forget %s`', kind, name)
FROM leaving_hosts;

-- An address that has passed already keeps its exports, unless its former node is seen with it.
INSERT OR IGNORE INTO host_addresses
SELECT node_id, s.address FROM storage_addresses s JOIN hosts h ON h.id = node_id
WHERE valid_to > enrolled_at;
DELETE FROM host_addresses WHERE (host_id, address) IN (SELECT holder_id, address FROM contested_addresses)
    OR host_id IN returned_hosts;
UPDATE hosts SET cleaned_at = removed_at WHERE cleaned_at IS NULL AND id IN returned_hosts;

-- Unless it is NULL, the term's first sync has yet to hand out the course's Sparks, with or without sudo.
ALTER TABLE courses ADD COLUMN first_day_sudo INTEGER;
INSERT INTO watched_columns VALUES ('courses', 'first_day_sudo');

-- The users that a change has to look at. `sync` takes out those whose homes are gone, so that past
-- years cost nothing, and whatever could alter their state puts them back.
CREATE TABLE recent_users (
    id INTEGER PRIMARY KEY,
    archived_in INTEGER -- the generation; NULL if every node has taken that since
) STRICT;
INSERT INTO recent_users SELECT users.id, generation FROM users, lab;
CREATE TRIGGER user_added AFTER INSERT ON users
BEGIN INSERT INTO recent_users (id) VALUES (NEW.id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER user_changed AFTER UPDATE ON users
BEGIN INSERT INTO recent_users (id) VALUES (NEW.id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER member_added AFTER INSERT ON memberships
BEGIN INSERT INTO recent_users (id) VALUES (NEW.user_id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER period_closed AFTER UPDATE ON group_periods
BEGIN INSERT INTO recent_users (id) SELECT user_id FROM memberships
    WHERE group_id = NEW.group_id AND valid_to IS NULL ON CONFLICT DO NOTHING; END;
CREATE TRIGGER uid_change_added AFTER INSERT ON uid_changes
BEGIN INSERT INTO recent_users (id) VALUES (NEW.user_id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER archive_added AFTER INSERT ON archives
BEGIN INSERT INTO recent_users VALUES (NEW.user_id, (SELECT generation + 1 FROM lab))
    ON CONFLICT DO UPDATE SET archived_in = excluded.archived_in; END;
CREATE TRIGGER archive_changed AFTER UPDATE ON archives
BEGIN INSERT INTO recent_users (id) VALUES (NEW.user_id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER archive_removed AFTER DELETE ON archives
BEGIN INSERT INTO recent_users (id) VALUES (OLD.user_id) ON CONFLICT DO NOTHING; END;
CREATE INDEX all_memberships_by_group ON memberships (group_id);

-- libspark/policy/hosts.c has this rule.
DROP VIEW unaccepted_accounts;

-- A roster does not bring back a key that was taken away.
CREATE INDEX journal_of_removed_keys ON journal (subject) WHERE action = 'user.remove-key';

-- What the directory calls its people's primary groups. A name gives no access.
CREATE TABLE group_names (
    gid INTEGER PRIMARY KEY,
    name TEXT NOT NULL
) STRICT;
CREATE INDEX group_names_by_name ON group_names (name);

-- How a host is reached, by the SSH config of whoever enrolled it. Only that account runs the proxy.
ALTER TABLE hosts ADD COLUMN ssh_host TEXT; -- what `address` stands for, if that is an alias
ALTER TABLE hosts ADD COLUMN ssh_proxy TEXT;
ALTER TABLE hosts ADD COLUMN ssh_proxy_user TEXT;
ALTER TABLE hosts ADD COLUMN needs_openssh INTEGER NOT NULL DEFAULT 0; -- for its algorithms
CREATE TRIGGER address_changed AFTER UPDATE OF address ON hosts WHEN NEW.address IS NOT OLD.address
BEGIN UPDATE hosts SET ssh_host = NULL WHERE id = NEW.id; END;

-- The last storage address that a node was seen with, and the last that it was followed away from.
ALTER TABLE nodes ADD COLUMN seen_address TEXT;
ALTER TABLE nodes ADD COLUMN left_address TEXT;
-- Whose tickets a server takes: 'lab' or 'campus'. NULL until it first asks for any.
ALTER TABLE servers ADD COLUMN realm TEXT;
UPDATE servers SET realm = 'campus' WHERE security != 'sys'
    OR id IN (SELECT server_id FROM exports WHERE security != 'sys' AND removed_at IS NULL);
-- Else it has the flavour that was once the default.
ALTER TABLE servers ADD COLUMN security_is_chosen INTEGER NOT NULL DEFAULT 0;

-- The keys of the lab's own realm follow from these and from secrets.realm.
ALTER TABLE lab ADD COLUMN key_version INTEGER NOT NULL DEFAULT 1; -- of all servers
ALTER TABLE lab ADD COLUMN keeps_previous_key INTEGER NOT NULL DEFAULT 1;
ALTER TABLE nodes ADD COLUMN key_version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE nodes ADD COLUMN keys_since INTEGER NOT NULL DEFAULT 0; -- earlier ones are void
ALTER TABLE hosts ADD COLUMN keys_rotated_at INTEGER;

-- `user add` has taken the hosts' administrators of that login for this user. Else it is NULL.
ALTER TABLE users ADD COLUMN administers_hosts INTEGER;
-- Local accounts that `user add --same-person` has said to be a user's.
CREATE TABLE confirmed_accounts (
    user_id INTEGER NOT NULL REFERENCES users,
    host_id INTEGER NOT NULL REFERENCES hosts,
    uid INTEGER NOT NULL,
    PRIMARY KEY (user_id, host_id, uid)
) STRICT;
INSERT INTO watched_columns VALUES ('users', 'administers_hosts'),
    ('confirmed_accounts', 'user_id'), ('confirmed_accounts', 'host_id'), ('confirmed_accounts', 'uid');

-- Servers that know people by the uid that a node claims, or by a ticket of the campus's.
CREATE VIEW servers_without_own_keys AS
SELECT h.name, s.realm FROM hosts h JOIN servers s USING (id)
WHERE h.removed_at IS NULL AND (s.security = 'sys' OR s.realm IS NOT 'lab');

-- The accounts that could be people's. A machine that holds their files needs the uid on record.
CREATE VIEW personal_accounts AS
SELECT a.host_id, h.name AS host, a.login, a.uid,
    a.admitted AND (a.privileged OR a.login IS h.ssh_user) AS is_administrator,
    h.kind = 'server'
        OR EXISTS (SELECT 1 FROM current_servers s WHERE s.machine = h.machine) AS is_on_server
FROM host_accounts a CROSS JOIN hosts h ON h.id = a.host_id AND h.removed_at IS NULL
WHERE a.uid >= 1000 AND a.uid != 65534 AND NOT EXISTS
    (SELECT 1 FROM host_accounts o WHERE o.host_id = a.host_id AND +o.uid = a.uid AND o.login != a.login);

-- Those that are users', although their uid may be another. The lab's realm makes up for that.
-- The first condition only spares the search for nearly everyone. A uid that was itself taken from
-- an administrator's account proves nothing.
CREATE VIEW users_accounts AS
SELECT u.id AS user_id, a.host_id, a.host, a.login, a.uid, c.user_id IS NULL AS is_assumed
FROM users u CROSS JOIN personal_accounts a ON a.login = u.login
LEFT JOIN confirmed_accounts c ON (c.user_id, c.host_id, c.uid) = (u.id, a.host_id, a.uid)
WHERE (u.administers_hosts OR EXISTS (SELECT 1 FROM confirmed_accounts WHERE user_id = u.id))
    AND (c.user_id NOTNULL OR u.administers_hosts AND (a.is_administrator OR a.uid = u.uid))
    AND (a.uid = u.uid OR NOT a.is_on_server AND NOT EXISTS (SELECT 1 FROM servers_without_own_keys));

DROP VIEW account_clashes;
CREATE VIEW account_clashes AS
SELECT a.host_id, h.name AS host, a.login AS local_login, a.uid AS local_uid, u.login, u.uid
FROM namesake_accounts a CROSS JOIN hosts h ON h.id = a.host_id AND h.removed_at IS NULL
CROSS JOIN users u ON u.login = a.login OR u.uid = a.uid
WHERE a.uid IS NOT NULL AND (u.login != a.login OR u.uid != a.uid) AND NOT u.removed
    AND NOT EXISTS (SELECT 1 FROM users_accounts o WHERE (o.user_id, o.host_id) = (u.id, h.id));

-- The limits on each hand-in of a course's folder. NULL follows the setting, and 0 is no limit.
ALTER TABLE exports ADD COLUMN hand_in_bytes INTEGER;
ALTER TABLE exports ADD COLUMN hand_in_files INTEGER;
-- Work that is handed in already may be larger than the setting.
UPDATE exports SET hand_in_bytes = 0 WHERE id IN (SELECT export_id FROM courses);

-- Hand-ins that are counted apart from their course's folder.
CREATE TABLE hand_ins (
    export_id INTEGER NOT NULL REFERENCES exports,
    user_id INTEGER NOT NULL REFERENCES users,
    project_id INTEGER NOT NULL UNIQUE,
    PRIMARY KEY (export_id, user_id)
) STRICT;

-- The port on which a storage address or a target was last seen.
ALTER TABLE nodes ADD COLUMN seen_interface TEXT;
ALTER TABLE targets ADD COLUMN seen_interface TEXT;
-- How each timed job of a server last ended. These are observations, and are not journalled.
CREATE TABLE job_results (
    server_id INTEGER NOT NULL REFERENCES servers,
    job TEXT NOT NULL,
    is_off INTEGER NOT NULL DEFAULT 0,
    since INTEGER NOT NULL, -- it has been on, or off
    tried_at INTEGER,
    good_at INTEGER,
    problems TEXT NOT NULL DEFAULT '',
    notes TEXT NOT NULL DEFAULT '',
    told TEXT NOT NULL DEFAULT '', -- what the administrator was last notified of
    PRIMARY KEY (server_id, job)
) STRICT;

-- When the hand-ins of a course's folder are collected. A row with a user is that student's extension.
CREATE TABLE deadlines (
    export_id INTEGER NOT NULL REFERENCES exports,
    name TEXT NOT NULL COLLATE NOCASE,
    user_id INTEGER REFERENCES users,
    due_at INTEGER NOT NULL,
    marking_ends_at INTEGER,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_deadlines ON deadlines (export_id, name, ifnull(user_id, 0))
    WHERE valid_to IS NULL;
INSERT INTO watched_columns SELECT 'deadlines', name FROM pragma_table_info('deadlines');

-- The group of those whom an extension or the marking keeps beyond the end of the folder's course.
CREATE TABLE late_groups (
    export_id INTEGER PRIMARY KEY REFERENCES exports,
    group_id INTEGER NOT NULL REFERENCES groups,
    keeps_folder INTEGER NOT NULL DEFAULT 0 -- the course has ended, and the export ends with this group
) STRICT;

-- sparklab logs in to an account that it has made. ssh_user is still the administrator's.
ALTER TABLE hosts ADD COLUMN has_own_account INTEGER NOT NULL DEFAULT 0;
