-- The events collected from hosts, in a file of their own. It is attached as `trail`.

CREATE TABLE trail.events (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    until INTEGER,        -- only a gap has an end
    source TEXT NOT NULL, -- the log or trace that it comes from
    host TEXT NOT NULL,   -- where it was logged
    action TEXT NOT NULL,
    uid INTEGER,
    login TEXT,           -- this, node and export are the names of that time
    node TEXT COLLATE NOCASE,
    client TEXT,
    export TEXT COLLATE NOCASE,
    path TEXT,
    detail TEXT,
    hash BLOB NOT NULL
) STRICT;

-- Each index starts with the number of a block of 32,768 events. New events then touch only the
-- last few pages, however many there are, at the price of one look-up per block in a query.
CREATE TABLE trail.blocks (
    id INTEGER PRIMARY KEY,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL
) STRICT;
CREATE INDEX trail.events_by_time ON events (id >> 15, time);
CREATE INDEX trail.events_by_person ON events (id >> 15, ifnull(uid, login), time);
CREATE INDEX trail.events_by_path ON events (id >> 15, path, time, export);
-- Indexes are most of what an event costs. Actions are few, so this one serves for nodes too.
CREATE INDEX trail.events_by_action ON events (id >> 15, action, node, time);
CREATE INDEX trail.gaps_by_end ON events (until) WHERE until IS NOT NULL;

CREATE TABLE trail.events_head (
    id INTEGER NOT NULL,
    hash TEXT NOT NULL
) STRICT;
INSERT INTO trail.events_head VALUES (0, '');

-- Runs of events that retention has removed, with the chain's hashes at both ends. The journal's
-- entry `seq` holds the digest of its runs.
CREATE TABLE trail.pruned (
    first INTEGER PRIMARY KEY,
    last INTEGER NOT NULL,
    hash_before TEXT NOT NULL,
    hash_after TEXT NOT NULL,
    seq INTEGER NOT NULL
) STRICT;
CREATE INDEX trail.pruned_by_seq ON pruned (seq);

-- How far each feed of each host has been read. It moves in one transaction with the events.
CREATE TABLE trail.cursors (
    host_id INTEGER NOT NULL,
    feed TEXT NOT NULL CHECK (feed IN ('log', 'trace', 'ganesha')),
    position TEXT,
    covered INTEGER, -- everything up to this time is here, or is marked as a gap
    trouble TEXT,    -- why the last attempt got no further
    PRIMARY KEY (host_id, feed)
) STRICT;

CREATE VIEW trail.audit_events AS
SELECT e.id, strftime('%Y-%m-%dT%H:%M:%SZ', time / 1000, 'unixepoch') AS time, time AS time_ms, source,
    host, action, uid, login, node, client, export, path, detail, lower(hex(hash)) AS hash
FROM blocks b CROSS JOIN events e ON e.id >> 15 = +b.id
WHERE until IS NULL;

CREATE VIEW trail.audit_gaps AS
SELECT id, strftime('%Y-%m-%dT%H:%M:%SZ', time / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', events.until / 1000, 'unixepoch') AS until, source, host, detail
FROM events WHERE events.until IS NOT NULL;

PRAGMA trail.user_version = 1;
