-- Stored runs of the benchmark, its scratch export, and what a run has yet to undo.

-- name: db_bench_add(int started_at, text setup, text report) -> int
INSERT INTO bench_runs (started_at, setup, report)
VALUES (:started_at, :setup, :report) RETURNING id;
-- The last with this id or setup; 0 and NULL are any.
-- name: db_bench_last(int id, text setup) -> bench_run_row(int id, text report)
SELECT id, report FROM bench_runs WHERE :id IN (0, id) AND setup = ifnull(:setup, setup)
ORDER BY id DESC LIMIT 1;
-- name: db_bench_list() -> list
SELECT id, started_at AS "started_at@", setup ->> 'server' AS server, setup ->> 'nodes' AS nodes,
    setup ->> 'transport' AS transport,
    (SELECT max(value ->> 'bytes_per_second') FROM json_each(report, '$.results')
        WHERE value ->> 'id' LIKE '1m-read-%') AS read_bytes_per_second,
    report ->> 'passed' AS "passed?", report ->> 'passed' IS NOT NULL AS "judged?"
FROM bench_runs ORDER BY id;

-- name: db_scratch_export() -> scratch_export_row(int id, int server_id, text path, bool is_listed)
SELECT id, server_id, path, removed_at IS NULL FROM scratch_exports JOIN exports ON id = export_id;
-- name: db_scratch_mark(int id)
INSERT INTO scratch_exports (export_id) VALUES (:id);
-- name: db_scratch_forget(int id)
DELETE FROM scratch_exports WHERE export_id = :id;
-- name: db_scratch_grant(int id, int node_id) -> journal export.grant-node
INSERT INTO node_grants VALUES (:id, :node_id, now(), NULL)
RETURNING {EXPORT_NAME}, 'rw to ' || {NODE_NAME};
-- name: db_scratch_revoke(int id) -> journal export.revoke-node
UPDATE node_grants SET valid_to = now() WHERE export_id = :id AND {OPEN}
RETURNING {EXPORT_NAME}, 'of ' || {NODE_NAME};
-- name: db_scratch_nodes(int id) -> ints
SELECT node_id FROM node_grants WHERE export_id = :id AND {OPEN}
UNION SELECT id FROM bench_leftovers JOIN current_nodes ON id = host_id;

-- The host 0 stands for the path that the failover hook takes down.
-- name: db_bench_leftovers() -> ints
SELECT host_id FROM bench_leftovers WHERE host_id = 0 OR host_id IN (SELECT id FROM current_nodes);
-- name: db_bench_leftover_set(int host_id, bool is_left)
DELETE FROM bench_leftovers WHERE host_id = :host_id;
INSERT INTO bench_leftovers SELECT :host_id WHERE :is_left;
