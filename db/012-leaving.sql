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
SELECT id, kind, name, applied_generation, trouble IS NOT NULL AS troubled, 0 AS removed, contacted_at,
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
