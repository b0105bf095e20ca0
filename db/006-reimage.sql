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

-- The token is among the secrets.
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

ALTER TABLE hosts ADD COLUMN machine_id TEXT; -- a digest of /etc/machine-id

-- Host keys and digests of machine-ids that two hosts have had. A third may still turn up.
CREATE TABLE cloned_identities (value TEXT PRIMARY KEY) STRICT;

INSERT INTO watched_columns
SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
WHERE t.name IN ('images', 'former_units') OR t.name = 'reimages' AND c.name NOT IN ('failure', 'boot_id');

CREATE VIEW audit_reimages AS
SELECT h.name AS node, r.method, r.image, i.sha256, r.step, r.failure, r.outcome,
    strftime('%Y-%m-%dT%H:%M:%SZ', r.started_at / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', r.finished_at / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = r.started_at) AS actor,
    (SELECT reason FROM journal WHERE time = r.started_at) AS reason
FROM reimages r JOIN hosts h ON h.id = r.node_id LEFT JOIN images i ON i.id = r.image_id;
