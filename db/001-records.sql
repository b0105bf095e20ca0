-- Times are milliseconds since 1970 in UTC.
--
-- A fact that gives access holds from valid_from until valid_to, which is NULL while it is open. It
-- is closed, never overwritten. ends_at is an end date agreed in advance: the fact stops counting
-- then, even before anything has closed it. The journal entries with time = valid_from say who made
-- a fact and why.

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

CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;
CREATE INDEX journal_by_time ON journal (time);

-- Hosts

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
    trouble TEXT -- what went wrong at the last contact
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

CREATE TABLE targets (
    id INTEGER PRIMARY KEY,
    server_id INTEGER NOT NULL REFERENCES servers,
    address TEXT NOT NULL,
    prefix INTEGER NOT NULL,
    UNIQUE (server_id, address)
) STRICT;

CREATE TABLE ganesha_ids (
    server_id INTEGER NOT NULL REFERENCES servers,
    pseudo_path TEXT NOT NULL,
    path TEXT NOT NULL,
    number INTEGER NOT NULL UNIQUE,
    PRIMARY KEY (server_id, pseudo_path, path)
) STRICT;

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

CREATE TABLE pool_nodes (
    pool_id INTEGER NOT NULL REFERENCES pools,
    node_id INTEGER NOT NULL REFERENCES nodes,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_pool_nodes ON pool_nodes (node_id, pool_id) WHERE valid_to IS NULL;

-- People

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

CREATE TABLE former_logins (
    user_id INTEGER NOT NULL REFERENCES users,
    login TEXT NOT NULL,
    valid_to INTEGER NOT NULL
) STRICT;

CREATE TABLE ssh_keys (
    user_id INTEGER NOT NULL REFERENCES users,
    source TEXT NOT NULL CHECK (source IN ('directory', 'manual')),
    public_key TEXT NOT NULL,
    PRIMARY KEY (user_id, source, public_key)
) STRICT;

CREATE TABLE groups (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    ldap_dn TEXT,
    removed_at INTEGER
) STRICT;
CREATE UNIQUE INDEX groups_by_name ON groups (name) WHERE removed_at IS NULL;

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

-- A group that has a period gives its members something only within it.
CREATE TABLE group_periods (
    group_id INTEGER NOT NULL REFERENCES groups,
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_group_periods ON group_periods (group_id) WHERE valid_to IS NULL;

CREATE TABLE pool_groups (
    pool_id INTEGER NOT NULL REFERENCES pools,
    group_id INTEGER NOT NULL REFERENCES groups,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_pool_groups ON pool_groups (group_id, pool_id) WHERE valid_to IS NULL;

-- Group 1 holds every active user without any row in memberships.
INSERT INTO groups (id, name) VALUES (1, 'everyone');
INSERT INTO pools (id, name) VALUES (1, 'default');
INSERT INTO pool_groups VALUES (1, 1, 0, NULL);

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

-- Shared folders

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

-- Views of the present

CREATE VIEW current_users AS
SELECT u.*, s.state, (SELECT homes || '/' || u.login FROM servers WHERE id = u.server_id) AS path
FROM users u LEFT JOIN user_states s ON s.user_id = u.id AND s.valid_to IS NULL;

CREATE VIEW current_nodes AS
SELECT h.*, n.mac, n.serial, n.vendor, n.transport, n.installed_at,
    n.storage_interface, n.storage_prefix, n.mtu, n.quarantined, s.state,
    a.address AS storage_address, h.applied_generation < h.wanted_generation AS pending
FROM hosts h JOIN nodes n USING (id)
LEFT JOIN node_states s ON s.node_id = h.id AND s.valid_to IS NULL
LEFT JOIN storage_addresses a ON a.node_id = h.id AND a.valid_to IS NULL
WHERE h.removed_at IS NULL AND h.kind = 'node';

CREATE VIEW current_servers AS
SELECT h.*, s.backend, s.root, s.homes, s.mount_point, s.transport, s.security, s.quota_backend,
    s.size_bytes, s.free_bytes, s.template, s.exports_file, s.check_command, s.reload_command,
    h.applied_generation < h.wanted_generation AS pending
FROM hosts h JOIN servers s USING (id)
WHERE h.removed_at IS NULL AND h.kind = 'server';

-- Those who have had root on a node since it was installed.
CREATE VIEW root_holders AS
SELECT DISTINCT a.node_id, a.user_id
FROM assignments a JOIN nodes n ON n.id = a.node_id
WHERE a.sudo AND (a.valid_to IS NULL OR a.valid_to > max(n.installed_at, ifnull(a.starts_at, 0)));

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

-- Those that have a user's login or uid, but not both.
CREATE VIEW account_clashes AS
SELECT a.host_id, h.name AS host, a.login AS local_login, a.uid AS local_uid, u.login, u.uid
FROM namesake_accounts a CROSS JOIN hosts h ON h.id = a.host_id AND h.removed_at IS NULL
CROSS JOIN users u ON u.login = a.login OR u.uid = a.uid
WHERE a.uid IS NOT NULL AND (u.login != a.login OR u.uid != a.uid) AND NOT u.removed;

-- Accounts on a node that could reach other people's files, and that nobody has vouched for.
CREATE VIEW unaccepted_accounts AS
SELECT a.host_id, a.login
FROM (SELECT host_id, login FROM host_accounts WHERE privileged AND NOT accepted AND login != 'root'
    UNION ALL SELECT host_id, login FROM namesake_accounts a WHERE NOT privileged AND NOT accepted
        AND EXISTS (SELECT 1 FROM users u WHERE u.uid = a.uid AND u.login != a.login)) a
CROSS JOIN hosts h ON h.id = a.host_id AND h.kind = 'node' AND h.removed_at IS NULL
WHERE a.login NOT IN ('root', h.ssh_user);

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
