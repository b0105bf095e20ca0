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

INSERT INTO watched_columns SELECT 'node_grants', name FROM pragma_table_info('node_grants');

-- Nodes that a benchmark could not clean. 0 stands for the path that its hook may have left down.
CREATE TABLE bench_leftovers (host_id INTEGER PRIMARY KEY) STRICT;

-- The rest are observations. They give no access, and are not journalled.

CREATE TABLE bench_runs (
    id INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    setup TEXT NOT NULL, -- runs with the same one can be compared
    report TEXT NOT NULL -- JSON
) STRICT;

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
