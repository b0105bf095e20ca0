-- What apply records of the hosts' answers.

-- name: db_hosts_to_apply() -> ints
SELECT id FROM hosts WHERE removed_at IS NULL AND (enrolled_at OR kind = 'server')
ORDER BY kind DESC, id;

-- name: db_host_applied(int id, int generation)
UPDATE hosts SET applied_generation = max(applied_generation, :generation), trouble = NULL,
    contacted_at = now()
WHERE id = :id;

-- A host that could not be checked is pending, even if it had these records before.
-- name: db_host_failed(int id, int generation, text error)
UPDATE hosts SET applied_generation = min(applied_generation, wanted_generation - 1),
    trouble = :error
WHERE id = :id AND applied_generation <= :generation;

-- A hold of 0 is whichever the node has.
-- name: db_handover_confirm(int node_id, int hold_id) -> journal node.cleared
UPDATE node_holds SET valid_to = now()
WHERE node_id = :node_id AND kind = 'handover' AND {OPEN} AND :hold_id IN (0, id)
RETURNING {NODE_NAME}, 'its last users are gone';

-- name: db_addresses_contested() -> all contested_address_row(text address, text node,
--   int holder_id, text holder)
SELECT address, node, holder_id, holder FROM contested_addresses ORDER BY node;

-- name: db_addresses_kept_by(int host_id) -> all contested_address_row
SELECT address, node, holder_id, holder FROM contested_addresses WHERE holder_id = :host_id;

-- name: db_hosts_leaving() -> all leaving_host_row(int id, text label, int removed_at,
--   bool needs_cleaning, bool has_error)
SELECT id, label, removed_at, needs_cleaning, l.trouble NOTNULL
FROM leaving_hosts l JOIN hosts USING (id) ORDER BY removed_at, id;

-- name: db_host_cleaned(int id, text error)
UPDATE hosts SET trouble = :error, cleaned_at = iif(:error IS NULL, now(), cleaned_at) WHERE id = :id;

-- define: REMOVED_NAMESAKES
FROM hosts WHERE kind = :kind AND name = :name AND removed_at IS NOT NULL;

-- name: db_hosts_named(text kind, text name) -> namesakes_row(bool is_known, bool is_in_lab)
SELECT count(*), max(removed_at IS NULL) FROM hosts WHERE kind = :kind AND name = :name;

-- name: db_hosts_forget(text kind, text name, text action) -> journal :action
SELECT name, 'gone for good' || iif(cleaned_at, '', ', and never cleaned') {REMOVED_NAMESAKES}
    AND enrolled_at AND (cleaned_at IS NULL OR id IN (SELECT host_id FROM host_addresses));
DELETE FROM host_addresses WHERE host_id IN (SELECT id {REMOVED_NAMESAKES});
UPDATE hosts SET cleaned_at = now() WHERE cleaned_at IS NULL AND id IN (SELECT id {REMOVED_NAMESAKES});
