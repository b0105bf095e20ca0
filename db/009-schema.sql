-- The records as the first release made them. Labs have this schema, so only its comments and line
-- breaks may change here. All else goes in a later file, which upgrades those labs too.
--
-- Times are milliseconds since 1970 in UTC.
--
-- A fact that gives access holds from valid_from until valid_to, which is NULL while it is open. It
-- is closed, never overwritten. ends_at is an end date agreed in advance: the fact stops counting
-- then, even before anything has closed it. The journal entries with time = valid_from say who made
-- a fact and why.

-- == The lab

CREATE TABLE lab (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    lab_id TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    generation INTEGER NOT NULL DEFAULT 0, -- counts commits; hosts refuse to go back
    clock INTEGER NOT NULL DEFAULT 0,      -- the time of the last commit, which only grows
    synced_at INTEGER
) STRICT;
INSERT INTO lab (id) VALUES (1);

-- The highest number given out of each kind. None is given twice.
CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    highest INTEGER NOT NULL
) STRICT;
INSERT INTO counters VALUES ('id', 0), ('project', 0), ('ganesha', 0), ('login_group', 0);

-- A row here says that these records may be stale, as those of a backup are. They reach no host
-- until the administrator has accepted them.
CREATE TABLE doubts (
    since INTEGER NOT NULL,
    cause TEXT NOT NULL,
    -- Whether the counters have been raised to what every server remembers. If not, no id is given
    -- out until each server has been applied to.
    ids_known INTEGER NOT NULL,
    accepted_at INTEGER
) STRICT;

-- == The journal. docs/audit.md says how it shows tampering.

-- Who changed what, and why. Every transaction that changes the records appends to it.
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    reason TEXT NOT NULL,
    hash TEXT NOT NULL DEFAULT '' -- covers this entry, its facts and the entry before
) STRICT;
CREATE INDEX journal_by_time ON journal (time);

-- The next entry is chained to this, so that new entries never cover up a missing one.
CREATE TABLE journal_head (
    seq INTEGER NOT NULL,
    hash TEXT NOT NULL
) STRICT;
INSERT INTO journal_head SELECT 0, '';

-- The columns that decide access. A later migration may add one only while it is NULL in all rows.
CREATE TABLE watched_columns (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (source, name)
) STRICT, WITHOUT ROWID;

-- The watched rows that a transaction took away (delta < 0) and put in, as JSON. They belong to its
-- last entry, whose hash covers them. Summed up, they give the watched tables as they stand.
CREATE TABLE journal_facts (
    seq INTEGER NOT NULL,
    source TEXT NOT NULL,
    image TEXT NOT NULL,
    delta INTEGER NOT NULL,
    PRIMARY KEY (seq, source, image)
) STRICT, WITHOUT ROWID;
CREATE INDEX journal_facts_of_exports ON journal_facts (seq) WHERE source = 'exports';

-- == Hosts

-- What servers and nodes have in common. A removed host keeps its row, for the history.
CREATE TABLE hosts (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('server', 'node')),
    name TEXT NOT NULL COLLATE NOCASE,
    address TEXT COLLATE NOCASE, -- NULL for a server that is this machine
    ssh_port INTEGER,
    ssh_user TEXT,
    host_key TEXT,
    machine TEXT,      -- a random mark left on the host: a server and a node may be one machine
    peer_address TEXT, -- what the address resolved to at enrolment
    accounts_digest TEXT, -- of its last report of host_accounts
    enrolled_at INTEGER,
    removed_at INTEGER,
    cleaned_at INTEGER, -- when a removed host was rid of sparklab's files
    -- A host is pending while applied_generation < wanted_generation.
    wanted_digest TEXT,
    wanted_generation INTEGER NOT NULL DEFAULT 0,
    applied_generation INTEGER NOT NULL DEFAULT 0,
    applied_clock INTEGER, -- the time of the records that it last took
    contacted_at INTEGER,
    trouble TEXT,   -- the error at the last contact
    machine_id TEXT -- a digest of /etc/machine-id
) STRICT;
CREATE UNIQUE INDEX hosts_by_name ON hosts (kind, name) WHERE removed_at IS NULL;

-- What hosts have reported of themselves.
CREATE TABLE host_addresses (
    host_id INTEGER NOT NULL REFERENCES hosts,
    address TEXT NOT NULL,
    PRIMARY KEY (host_id, address)
) STRICT;

CREATE TABLE host_accounts (
    host_id INTEGER NOT NULL REFERENCES hosts,
    login TEXT NOT NULL,
    uid INTEGER,                         -- NULL for a member of sudo that is no local account
    privileged INTEGER NOT NULL,         -- in sudo, docker or the like
    admitted INTEGER NOT NULL DEFAULT 0, -- there at enrolment, and so always let in
    accepted INTEGER NOT NULL DEFAULT 0, -- trusted by the administrator with everyone's files
    PRIMARY KEY (host_id, login)
) STRICT;
CREATE INDEX host_accounts_by_login ON host_accounts (login);
CREATE INDEX host_accounts_by_uid ON host_accounts (uid);
CREATE INDEX doubtful_host_accounts ON host_accounts (host_id, login)
    WHERE privileged AND NOT accepted AND login != 'root';

-- Host keys and digests of machine-ids that two hosts have had. A third may still turn up.
CREATE TABLE cloned_identities (
    value TEXT PRIMARY KEY
) STRICT;

-- Hosts' principals, or computer accounts, that sparklab has made or taken over.
CREATE TABLE keytabs (
    realm TEXT NOT NULL,
    name TEXT NOT NULL, -- the FQDN in host/FQDN and nfs/FQDN
    host_id INTEGER NOT NULL REFERENCES hosts,
    issued_at INTEGER,  -- NULL while the host may lack the keys that the KDC has
    deleted_at INTEGER,
    taken_over INTEGER NOT NULL DEFAULT 0, -- it was there before, and outlasts the host
    PRIMARY KEY (realm, name)
) STRICT;

-- == Servers

CREATE TABLE servers (
    id INTEGER PRIMARY KEY REFERENCES hosts,
    root TEXT NOT NULL,
    adopted_homes TEXT, -- a folder of homes that was there before
    homes_mount_point TEXT, -- of the filesystem that held it when it was adopted
    homes TEXT GENERATED ALWAYS AS (coalesce(adopted_homes, root || '/home')),
    security TEXT NOT NULL,
    size_bytes INTEGER, -- of the homes' filesystem, at the last contact
    free_bytes INTEGER,
    -- What the site gave for the custom backend.
    template TEXT,
    exports_file TEXT,
    check_command TEXT,
    reload_command TEXT,
    -- These are NULL until given, or detected at enrolment.
    backend TEXT,
    transport TEXT,
    quota_backend TEXT,
    mount_point TEXT -- of the filesystem that holds the root
) STRICT;

-- A server's addresses on the storage network.
CREATE TABLE targets (
    id INTEGER PRIMARY KEY,
    server_id INTEGER NOT NULL REFERENCES servers,
    address TEXT NOT NULL,
    prefix INTEGER NOT NULL,
    UNIQUE (server_id, address)
) STRICT;

-- Ganesha's Export_Id is part of a file handle, so a path keeps its number for good.
CREATE TABLE ganesha_ids (
    server_id INTEGER NOT NULL REFERENCES servers,
    pseudo_path TEXT NOT NULL,
    path TEXT NOT NULL,
    number INTEGER NOT NULL UNIQUE,
    PRIMARY KEY (server_id, pseudo_path, path)
) STRICT;

-- Records that may have been sent to a server, which has not confirmed them or any later ones.
-- Their export rules may be in force there, so taking access away has to allow for them.
CREATE TABLE attempts (
    server_id INTEGER NOT NULL REFERENCES hosts,
    clock INTEGER NOT NULL,      -- the time of those records
    generation INTEGER NOT NULL, -- the server's wanted_generation at that time
    PRIMARY KEY (server_id, clock)
) STRICT;

-- At `time`, the server had confirmed the records as they stood at `clock`.
CREATE TABLE enforcements (
    server_id INTEGER NOT NULL REFERENCES servers,
    clock INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (server_id, clock)
) STRICT, WITHOUT ROWID;

CREATE VIEW current_servers AS
SELECT h.*, s.backend, s.root, s.homes, s.mount_point, s.transport, s.security, s.quota_backend,
    s.size_bytes, s.free_bytes, s.template, s.exports_file, s.check_command, s.reload_command,
    h.applied_generation < h.wanted_generation AS pending
FROM hosts h JOIN servers s USING (id)
WHERE h.removed_at IS NULL AND h.kind = 'server';

-- == Nodes and pools

CREATE TABLE nodes (
    id INTEGER PRIMARY KEY REFERENCES hosts,
    mac TEXT,
    serial TEXT,
    vendor TEXT,
    transport TEXT, -- NULL follows each server
    -- With an interface, sparklab sets the storage address and the MTU on it.
    storage_interface TEXT,
    storage_prefix INTEGER,
    mtu INTEGER,
    quarantined INTEGER NOT NULL DEFAULT 0,
    installed_at INTEGER NOT NULL DEFAULT 0 -- root that users had before this no longer matters
) STRICT;

-- The address at which a node mounts from a server.
CREATE TABLE node_targets (
    node_id INTEGER NOT NULL REFERENCES nodes,
    server_id INTEGER NOT NULL REFERENCES servers,
    target_id INTEGER NOT NULL REFERENCES targets ON DELETE CASCADE,
    PRIMARY KEY (node_id, server_id)
) STRICT;

CREATE TABLE node_states (
    node_id INTEGER NOT NULL REFERENCES nodes,
    state TEXT NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_node_states ON node_states (node_id) WHERE valid_to IS NULL;
CREATE INDEX node_states_by_state ON node_states (state, valid_to, node_id) WHERE valid_to IS NULL;

-- A node's address on the storage network, which the export rules name.
CREATE TABLE storage_addresses (
    node_id INTEGER NOT NULL REFERENCES nodes,
    address TEXT NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_storage_addresses ON storage_addresses (node_id) WHERE valid_to IS NULL;
CREATE INDEX storage_addresses_by_address ON storage_addresses (address);

-- Why a node gets no exports: 'handover' until it confirms that its old users are gone, 'accounts'
-- while it has local accounts that could reach other people's files.
CREATE TABLE node_holds (
    id INTEGER PRIMARY KEY,
    node_id INTEGER NOT NULL REFERENCES nodes,
    kind TEXT NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_node_holds ON node_holds (node_id, kind) WHERE valid_to IS NULL;

CREATE TABLE pools (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE
) STRICT;
INSERT INTO pools (id, name) VALUES (1, 'default');

CREATE TABLE pool_nodes (
    pool_id INTEGER NOT NULL REFERENCES pools,
    node_id INTEGER NOT NULL REFERENCES nodes,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_pool_nodes ON pool_nodes (node_id, pool_id) WHERE valid_to IS NULL;

CREATE VIEW current_nodes AS
SELECT h.*, n.mac, n.serial, n.vendor, n.transport, n.installed_at,
    n.storage_interface, n.storage_prefix, n.mtu, n.quarantined, s.state,
    a.address AS storage_address, h.applied_generation < h.wanted_generation AS pending
FROM hosts h JOIN nodes n USING (id)
LEFT JOIN node_states s ON s.node_id = h.id AND s.valid_to IS NULL
LEFT JOIN storage_addresses a ON a.node_id = h.id AND a.valid_to IS NULL
WHERE h.removed_at IS NULL AND h.kind = 'node';

-- == Users

CREATE TABLE users (
    id INTEGER PRIMARY KEY,
    login TEXT NOT NULL UNIQUE,
    uid INTEGER NOT NULL UNIQUE,
    gid INTEGER NOT NULL,
    directory_id TEXT UNIQUE,
    name TEXT NOT NULL DEFAULT '',
    email TEXT NOT NULL DEFAULT '',
    server_id INTEGER REFERENCES servers,
    copy_on INTEGER REFERENCES servers,   -- during a move: has the new copy, and later the old one
    moving_to INTEGER REFERENCES servers, -- while the user is kept out for the last copying
    project_id INTEGER NOT NULL UNIQUE,
    -- The state in user_states follows from these and from the memberships.
    by_hand INTEGER NOT NULL DEFAULT 0,   -- stays without any group
    ends_at INTEGER,
    removed INTEGER NOT NULL DEFAULT 0,   -- by the administrator
    suspended INTEGER NOT NULL DEFAULT 0, -- by the administrator
    disabled INTEGER NOT NULL DEFAULT 0   -- by the directory
) STRICT;

CREATE TABLE user_states (
    user_id INTEGER NOT NULL REFERENCES users,
    state TEXT NOT NULL,
    starts_at INTEGER, -- no access before this, for someone whose courses have yet to begin
    ends_at INTEGER,   -- for someone who is removed: the end date by which they left, if any
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_user_states ON user_states (user_id) WHERE valid_to IS NULL;
CREATE INDEX user_states_by_state ON user_states (state, valid_to) WHERE valid_to IS NULL;
CREATE INDEX user_states_by_end ON user_states (ends_at) WHERE valid_to IS NULL;
CREATE INDEX all_user_states_by_user ON user_states (user_id);

CREATE TABLE former_logins (
    user_id INTEGER NOT NULL REFERENCES users,
    login TEXT NOT NULL,
    valid_to INTEGER NOT NULL
) STRICT;
CREATE INDEX former_logins_by_user ON former_logins (user_id, valid_to);

-- The user had old_uid until done_at. While that is NULL the files are changing owner, and the user
-- is suspended.
CREATE TABLE uid_changes (
    user_id INTEGER NOT NULL REFERENCES users,
    old_uid INTEGER NOT NULL,
    old_gid INTEGER NOT NULL,
    new_uid INTEGER NOT NULL,
    new_gid INTEGER NOT NULL,
    done_at INTEGER
) STRICT;
CREATE UNIQUE INDEX open_uid_changes ON uid_changes (user_id) WHERE done_at IS NULL;

CREATE TABLE ssh_keys (
    user_id INTEGER NOT NULL REFERENCES users,
    source TEXT NOT NULL CHECK (source IN ('directory', 'manual')),
    public_key TEXT NOT NULL,
    PRIMARY KEY (user_id, source, public_key)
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

-- Users whose files must be kept.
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

CREATE VIEW current_users AS
SELECT u.*, s.state, (SELECT homes || '/' || u.login FROM servers WHERE id = u.server_id) AS path
FROM users u LEFT JOIN user_states s ON s.user_id = u.id AND s.valid_to IS NULL;

-- == Clashes of logins and uids

-- People of the directory whom the records cannot take as they are. A row lasts while reads of the
-- directory keep finding it.
CREATE TABLE conflicts (
    directory_id TEXT NOT NULL,
    -- login, uid: the user is someone else, and has this person's login or uid.
    -- new-uid: the user is this person, with another uid. lab-group: there is no user in the way.
    kind TEXT NOT NULL CHECK (kind IN ('login', 'uid', 'new-uid', 'lab-group')),
    user_id INTEGER REFERENCES users,
    login TEXT NOT NULL, -- these three as the directory has them
    uid INTEGER NOT NULL,
    name TEXT NOT NULL,
    found_at INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    accepted INTEGER NOT NULL DEFAULT 0, -- the administrator knows, and wants no more warnings
    PRIMARY KEY (directory_id, kind)
) STRICT;

CREATE VIEW described_conflicts AS
SELECT c.*, u.login AS user_login, u.uid AS user_uid,
    CASE WHEN kind = 'new-uid' THEN
        format('%s has the uid %d in the directory, but the files belong to uid %d, which is kept',
               u.login, c.uid, u.uid)
    WHEN kind = 'lab-group' THEN
        format('%s of the directory is left out, since the uid or gid is that of one of the lab''s groups',
               c.login)
    WHEN known.id IS NOT NULL THEN
        format('%s is now %s in the directory, but another user still has that login',
               known.login, c.login)
    ELSE
        format('%s (uid %d) of the directory is left out, since the user %s (uid %d) is someone else',
               c.login, c.uid, u.login, u.uid)
    END AS text
FROM conflicts c LEFT JOIN users u ON u.id = c.user_id
LEFT JOIN users known ON known.directory_id = c.directory_id;

CREATE VIEW current_conflicts AS SELECT * FROM described_conflicts WHERE NOT accepted;

-- A host's own accounts that have a user's login or uid. All hosts have much the same accounts, so
-- it hops through the indexes from one distinct value to the next.
CREATE VIEW namesake_accounts AS
WITH RECURSIVE
    logins (login) AS (SELECT '' UNION ALL
        SELECT (SELECT min(login) FROM host_accounts WHERE login > logins.login) FROM logins WHERE login NOTNULL),
    uids (uid) AS (SELECT -1 UNION ALL
        SELECT (SELECT min(uid) FROM host_accounts WHERE uid > uids.uid) FROM uids WHERE uid NOTNULL)
SELECT a.* FROM logins CROSS JOIN users u USING (login) CROSS JOIN host_accounts a ON a.login = u.login
UNION SELECT a.* FROM uids CROSS JOIN users u USING (uid) CROSS JOIN host_accounts a ON a.uid = u.uid;

-- A host's own accounts that have a user's login or uid, but not both.
CREATE VIEW account_clashes AS
SELECT a.host_id, h.name AS host, a.login AS local_login, a.uid AS local_uid, u.login, u.uid
FROM namesake_accounts a CROSS JOIN hosts h ON h.id = a.host_id AND h.removed_at IS NULL
CROSS JOIN users u ON u.login = a.login OR u.uid = a.uid
WHERE a.uid IS NOT NULL AND (u.login != a.login OR u.uid != a.uid) AND NOT u.removed;

-- Accounts on a node that could reach other people's files, and that the administrator has not accepted.
CREATE VIEW unaccepted_accounts AS
SELECT a.host_id, a.login
FROM (SELECT host_id, login FROM host_accounts WHERE privileged AND NOT accepted AND login != 'root'
    UNION ALL SELECT host_id, login FROM namesake_accounts a WHERE NOT privileged AND NOT accepted
        AND EXISTS (SELECT 1 FROM users u WHERE u.uid = a.uid AND u.login != a.login)) a
CROSS JOIN hosts h ON h.id = a.host_id AND h.kind = 'node' AND h.removed_at IS NULL
WHERE a.login NOT IN ('root', h.ssh_user);

-- == Groups, and who may use which node

-- Group 1 holds every active user without any row in memberships.
CREATE TABLE groups (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    ldap_dn TEXT,
    removed_at INTEGER
) STRICT;
CREATE UNIQUE INDEX groups_by_name ON groups (name) WHERE removed_at IS NULL;
INSERT INTO groups (id, name) VALUES (1, 'everyone');

CREATE TABLE memberships (
    group_id INTEGER NOT NULL REFERENCES groups,
    user_id INTEGER NOT NULL REFERENCES users,
    source TEXT NOT NULL,
    role TEXT NOT NULL CHECK (role IN ('member', 'staff')),
    ends_at INTEGER,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_memberships ON memberships (group_id, source, user_id)
    WHERE valid_to IS NULL;
CREATE INDEX memberships_by_user ON memberships (user_id) WHERE valid_to IS NULL;
CREATE INDEX memberships_by_end ON memberships (ends_at) WHERE valid_to IS NULL;
CREATE INDEX all_memberships_by_user ON memberships (user_id);

-- A group that has a period gives its members something only within it.
CREATE TABLE group_periods (
    group_id INTEGER NOT NULL REFERENCES groups,
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_group_periods ON group_periods (group_id) WHERE valid_to IS NULL;

-- A group's members may log in to the pool's nodes.
CREATE TABLE pool_groups (
    pool_id INTEGER NOT NULL REFERENCES pools,
    group_id INTEGER NOT NULL REFERENCES groups,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_pool_groups ON pool_groups (group_id, pool_id) WHERE valid_to IS NULL;
INSERT INTO pool_groups VALUES (1, 1, 0, NULL);

-- An assigned node is for its assigned users alone.
CREATE TABLE assignments (
    node_id INTEGER NOT NULL REFERENCES nodes,
    user_id INTEGER NOT NULL REFERENCES users,
    sudo INTEGER NOT NULL,
    group_id INTEGER REFERENCES groups, -- the course that gave it; it ends with that membership
    starts_at INTEGER,                  -- until then the node is only kept for them
    ends_at INTEGER,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_assignments ON assignments (node_id, user_id) WHERE valid_to IS NULL;
CREATE INDEX assignments_by_node ON assignments (node_id);
CREATE INDEX assignments_by_user ON assignments (user_id);

-- Open memberships with the times between which they count. NULL is no bound.
CREATE VIEW membership_spans AS
SELECT m.group_id, m.user_id, m.source, m.role, p.starts_at,
    min(coalesce(m.ends_at, p.ends_at), coalesce(p.ends_at, m.ends_at)) AS ends_at
FROM memberships m LEFT JOIN group_periods p ON p.group_id = m.group_id AND p.valid_to IS NULL
WHERE m.valid_to IS NULL;

-- Those who have had root on a node since it was installed.
CREATE VIEW root_holders AS
SELECT DISTINCT a.node_id, a.user_id
FROM assignments a JOIN nodes n ON n.id = a.node_id
WHERE a.sudo AND (a.valid_to IS NULL OR a.valid_to > max(n.installed_at, ifnull(a.starts_at, 0)));

-- == Exports and quotas

CREATE TABLE exports (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    kind TEXT NOT NULL,
    server_id INTEGER REFERENCES servers,
    path TEXT,
    adopted INTEGER NOT NULL, -- the folder was there before, so a missing one is never created
    security TEXT, -- NULL follows the server
    audited INTEGER NOT NULL DEFAULT 0,
    reader_gid INTEGER NOT NULL UNIQUE,
    writer_gid INTEGER NOT NULL UNIQUE,
    project_id INTEGER NOT NULL UNIQUE,
    removed_at INTEGER
) STRICT;
CREATE UNIQUE INDEX exports_by_name ON exports (name) WHERE removed_at IS NULL;

CREATE TABLE grants (
    export_id INTEGER NOT NULL REFERENCES exports,
    group_id INTEGER REFERENCES groups,
    user_id INTEGER REFERENCES users,
    role TEXT CHECK (role = 'staff'), -- NULL for all of the group
    mode TEXT NOT NULL CHECK (mode IN ('ro', 'rw')),
    ends_at INTEGER,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER,
    CHECK ((group_id IS NULL) != (user_id IS NULL))
) STRICT;
CREATE UNIQUE INDEX open_grants
    ON grants (export_id, ifnull(group_id, 0), ifnull(user_id, 0), role IS NULL) WHERE valid_to IS NULL;

-- The security that a server or an export had until then, and that its old export rules may still have.
CREATE TABLE former_security (
    owner_table TEXT NOT NULL CHECK (owner_table IN ('servers', 'exports')),
    owner_id INTEGER NOT NULL,
    security TEXT, -- NULL for an export that followed its server
    valid_to INTEGER NOT NULL,
    PRIMARY KEY (owner_table, owner_id, valid_to)
) STRICT;

-- A limit of 0 is no limit; NULL leaves that limit to the next rule. One with an end date stands
-- beside the lasting one, and goes before it.
CREATE TABLE quotas (
    holder TEXT NOT NULL CHECK (holder IN ('user', 'group', 'export')),
    holder_id INTEGER NOT NULL,
    bytes INTEGER,
    files INTEGER,
    ends_at INTEGER
) STRICT;
CREATE UNIQUE INDEX quotas_by_holder ON quotas (holder, holder_id, ends_at IS NULL);

-- The user's own limit, else the largest of the groups'. NULL stands for the lab's default.
CREATE VIEW home_quotas AS
SELECT u.id AS user_id,
    coalesce(
        (SELECT bytes FROM quotas WHERE holder = 'user' AND holder_id = u.id AND bytes IS NOT NULL
         ORDER BY ends_at IS NULL LIMIT 1),
        (SELECT iif(min(bytes) = 0, 0, max(bytes)) FROM quotas WHERE holder = 'group' AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS bytes,
    coalesce(
        (SELECT files FROM quotas WHERE holder = 'user' AND holder_id = u.id AND files IS NOT NULL
         ORDER BY ends_at IS NULL LIMIT 1),
        (SELECT iif(min(files) = 0, 0, max(files)) FROM quotas WHERE holder = 'group' AND holder_id IN
            (SELECT group_id FROM memberships WHERE user_id = u.id AND valid_to IS NULL
             UNION ALL SELECT 1))) AS files
FROM users u;

CREATE VIEW export_quotas AS
SELECT e.id AS export_id,
    (SELECT bytes FROM quotas WHERE holder = 'export' AND holder_id = e.id AND bytes IS NOT NULL
     ORDER BY ends_at IS NULL LIMIT 1) AS bytes,
    (SELECT files FROM quotas WHERE holder = 'export' AND holder_id = e.id AND files IS NOT NULL
     ORDER BY ends_at IS NULL LIMIT 1) AS files
FROM exports e;

-- == Terms and courses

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

-- == Reinstalling nodes

-- Systems that nodes can be given. The files stay where they are.
CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    kind TEXT NOT NULL CHECK (kind IN ('golden', 'baseos', 'fastos')),
    vendor TEXT, -- a part of what its units report; NULL suits all
    path TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    kernel TEXT, -- with the initrd, the installer that boots from the network
    kernel_sha256 TEXT,
    initrd TEXT,
    initrd_sha256 TEXT,
    added_at INTEGER NOT NULL,
    removed_at INTEGER
) STRICT;
CREATE UNIQUE INDEX images_by_name ON images (name) WHERE removed_at IS NULL;

-- One reinstall of one node. Its token is among the secrets.
CREATE TABLE reimages (
    id INTEGER PRIMARY KEY,
    node_id INTEGER NOT NULL REFERENCES nodes,
    method TEXT NOT NULL CHECK (method IN ('pxe', 'usb', 'hook', 'reset', 'replace')),
    image_id INTEGER REFERENCES images,
    image TEXT,   -- its name; a hook's image need not be recorded
    step TEXT NOT NULL, -- the one that is not done yet
    failure TEXT, -- why that step failed
    boot_id TEXT, -- of the old system when it was last seen; NULL if it did not answer
    enrolled INTEGER NOT NULL DEFAULT 0, -- the new system has been
    batch INTEGER, -- the same for the nodes that one command began; a restart keeps it
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    outcome TEXT CHECK (outcome IN ('done', 'cancelled', 'superseded'))
) STRICT;
CREATE UNIQUE INDEX open_reimages ON reimages (node_id) WHERE finished_at IS NULL;

-- The units that a node was before `node replace`.
CREATE TABLE former_units (
    node_id INTEGER NOT NULL REFERENCES nodes,
    serial TEXT,
    mac TEXT,
    vendor TEXT,
    tainted_machine TEXT, -- the mark of its system, if a user had root on that
    replaced_at INTEGER NOT NULL
) STRICT;

-- == Benchmarks

-- Write access to an export for a node as such, whoever may log in there. Only the scratch export
-- of a benchmark has these. Everything from the node is squashed to nobody.
CREATE TABLE node_grants (
    export_id INTEGER NOT NULL REFERENCES exports,
    node_id INTEGER NOT NULL REFERENCES nodes,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_node_grants ON node_grants (export_id, node_id) WHERE valid_to IS NULL;

-- A benchmark's export, until its data is gone from the server.
CREATE TABLE scratch_exports (
    export_id INTEGER PRIMARY KEY REFERENCES exports
) STRICT;

-- Nodes that a benchmark could not clean. 0 stands for the path that its hook may have left down.
CREATE TABLE bench_leftovers (
    host_id INTEGER PRIMARY KEY
) STRICT;

CREATE TABLE bench_runs (
    id INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    setup TEXT NOT NULL, -- runs with the same one can be compared
    report TEXT NOT NULL -- JSON
) STRICT;

-- == What doctor has seen. It gives no access, and is not journalled.

-- What doctor found when it last looked at each host. 0 stands for the machine with sparklab.
CREATE TABLE findings (
    host_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('ok', 'warn', 'fail', 'skip')),
    detail TEXT NOT NULL,
    fix TEXT NOT NULL,
    found_at INTEGER NOT NULL,
    PRIMARY KEY (host_id, name)
) STRICT;

CREATE VIEW current_findings AS
SELECT coalesce(h.name, 'controller') AS host, coalesce(h.kind, 'controller') AS kind, f.*
FROM findings f LEFT JOIN hosts h ON h.id = f.host_id
WHERE h.removed_at IS NULL
    AND f.host_id NOT IN (SELECT id FROM current_nodes WHERE state = 'retired');

-- The homes and exports that were close to a limit when they were last measured.
CREATE TABLE full_folders (
    server_id INTEGER NOT NULL REFERENCES servers,
    kind TEXT NOT NULL CHECK (kind IN ('home', 'export')),
    name TEXT NOT NULL,
    percent INTEGER NOT NULL
) STRICT;

-- == Names and numbers over time

-- Who had which login when.
CREATE VIEW login_spans AS
SELECT user_id, uid, login, valid_to,
    ifnull(lag(valid_to) OVER (PARTITION BY user_id ORDER BY valid_to NULLS LAST), 0) AS valid_from
FROM (SELECT user_id, uid, f.login, valid_to FROM former_logins f JOIN users ON id = user_id
      UNION ALL SELECT id, uid, login, NULL FROM users);

-- Who had which uid when. One that another person gave up counts from then on.
CREATE VIEW uid_spans AS
SELECT user_id, uid, valid_to,
    max(ifnull(lag(valid_to) OVER (PARTITION BY user_id ORDER BY valid_to NULLS LAST), 0),
        (SELECT ifnull(max(done_at), 0) FROM uid_changes
         WHERE old_uid = s.uid AND done_at < ifnull(s.valid_to, 1e18))) AS valid_from
FROM (SELECT user_id, old_uid AS uid, done_at AS valid_to FROM uid_changes WHERE done_at
      UNION ALL SELECT id, uid, NULL FROM users) s;

CREATE VIEW identity_spans AS
SELECT l.user_id, l.login, u.uid, max(l.valid_from, u.valid_from) AS valid_from,
    min(ifnull(l.valid_to, u.valid_to), ifnull(u.valid_to, l.valid_to)) AS valid_to
FROM login_spans l JOIN uid_spans u USING (user_id);

-- Every name that an export has had: a folder that is exported again keeps its id. `given_up` is
-- when it took another name.
CREATE VIEW export_names AS
SELECT export_id, name COLLATE NOCASE AS name, iif(count(next) = count(*), max(next), NULL) AS given_up
FROM (SELECT image ->> 'id' AS export_id, image ->> 'name' AS name,
          lead(time) OVER (PARTITION BY image ->> 'id' ORDER BY seq) AS next
      FROM journal_facts JOIN journal USING (seq) WHERE source = 'exports' AND delta > 0)
GROUP BY export_id, name;

-- When each export was audited, and when not.
CREATE VIEW export_spans AS
SELECT export_id, audited, valid_from,
    lead(valid_from) OVER (PARTITION BY export_id ORDER BY valid_from) AS valid_to
FROM (SELECT image ->> 'id' AS export_id, image ->> 'audited' AS audited, time AS valid_from,
          lag(image ->> 'audited') OVER (PARTITION BY image ->> 'id' ORDER BY seq) AS before
      FROM journal_facts JOIN journal USING (seq) WHERE source = 'exports' AND delta > 0)
WHERE audited IS NOT before;

-- == Views for auditors, which sparklab-audit(8) describes

CREATE VIEW audit_journal AS
SELECT seq, strftime('%Y-%m-%dT%H:%M:%SZ', time / 1000, 'unixepoch') AS time, actor, action, subject,
    detail, reason, hash
FROM journal;

CREATE VIEW audit_grants AS
SELECT e.name AS export, p.name AS "group", u.login, g.mode,
    strftime('%Y-%m-%dT%H:%M:%SZ', g.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', min(ifnull(g.valid_to, g.ends_at), ifnull(g.ends_at, g.valid_to)) / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = g.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = g.valid_from) AS reason
FROM grants g JOIN exports e ON e.id = g.export_id
LEFT JOIN groups p ON p.id = g.group_id LEFT JOIN users u ON u.id = g.user_id;

CREATE VIEW audit_memberships AS
SELECT p.name AS "group", u.login, u.uid, m.role, m.source,
    strftime('%Y-%m-%dT%H:%M:%SZ', m.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', min(ifnull(m.valid_to, m.ends_at), ifnull(m.ends_at, m.valid_to)) / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = m.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = m.valid_from) AS reason
FROM memberships m JOIN groups p ON p.id = m.group_id JOIN users u ON u.id = m.user_id;

CREATE VIEW audit_assignments AS
SELECT h.name AS node, u.login, u.uid, a.sudo,
    strftime('%Y-%m-%dT%H:%M:%SZ', a.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', min(ifnull(a.valid_to, a.ends_at), ifnull(a.ends_at, a.valid_to)) / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = a.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = a.valid_from) AS reason
FROM assignments a JOIN hosts h ON h.id = a.node_id JOIN users u ON u.id = a.user_id;

CREATE VIEW audit_user_states AS
SELECT u.login, u.uid, s.state,
    strftime('%Y-%m-%dT%H:%M:%SZ', s.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', s.valid_to / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = s.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = s.valid_from) AS reason
FROM user_states s JOIN users u ON u.id = s.user_id;

CREATE VIEW audit_reimages AS
SELECT h.name AS node, r.method, r.image, i.sha256, r.step, r.failure, r.outcome,
    strftime('%Y-%m-%dT%H:%M:%SZ', r.started_at / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', r.finished_at / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = r.started_at) AS actor,
    (SELECT reason FROM journal WHERE time = r.started_at) AS reason
FROM reimages r JOIN hosts h ON h.id = r.node_id LEFT JOIN images i ON i.id = r.image_id;

-- Last, since it reads the tables' definitions.
INSERT INTO watched_columns
SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
WHERE t.type = 'table' AND (
    EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE name = 'valid_to')
    OR t.name IN ('former_units', 'host_accounts', 'images', 'pools', 'ssh_keys', 'uid_changes', 'user_holds')
    OR t.name = 'reimages' AND c.name NOT IN ('failure', 'boot_id')
    OR t.name IN ('groups', 'hosts') AND c.name IN ('id', 'kind', 'name', 'ldap_dn', 'removed_at')
    OR t.name = 'nodes' AND c.name IN ('id', 'quarantined', 'installed_at')
    OR t.name = 'servers' AND c.name IN
        ('id', 'root', 'adopted_homes', 'security', 'backend',
         'template', 'exports_file', 'check_command', 'reload_command')
    OR t.name = 'users' AND c.name IN
        ('id', 'login', 'uid', 'gid', 'directory_id', 'server_id',
         'by_hand', 'ends_at', 'removed', 'suspended', 'disabled')
    OR t.name = 'exports' AND c.name IN
        ('id', 'name', 'kind', 'server_id', 'path', 'security', 'audited', 'reader_gid', 'writer_gid',
         'removed_at'));
