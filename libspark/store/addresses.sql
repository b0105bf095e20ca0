-- The addresses that hosts are seen with. `seen` has a space before and after each.

-- name: db_host_known_addresses(int id) -> texts
SELECT address FROM host_addresses WHERE host_id = :id;

-- The host's storage address or targets, if it has been seen with them and sparklab does not set them.
-- name: db_held_addresses(int id) -> all held_address_row(text address, text subnet,
--   text interface, bool is_management, bool is_untrusted)
SELECT storage_address, storage_address || '/' ||
        (SELECT max(prefix) FROM node_targets JOIN targets t ON t.id = target_id WHERE node_id = :id),
    (SELECT seen_interface FROM nodes WHERE id = :id),
    storage_address IS peer_address, quarantined OR :id IN (SELECT node_id FROM root_holders)
FROM current_nodes WHERE id = :id AND storage_interface IS NULL AND storage_address IN
    (SELECT seen_address FROM nodes WHERE id = :id
     UNION SELECT address FROM host_addresses WHERE host_id = :id)
UNION ALL SELECT t.address, t.address || '/' || prefix, t.seen_interface,
    t.address IS peer_address, false
FROM targets t JOIN current_servers s ON s.id = server_id
WHERE s.id = :id AND t.address IN (SELECT address FROM host_addresses WHERE host_id = :id);

-- name: db_interface_note_seen(int id, text address, text interface)
UPDATE nodes SET seen_interface = :interface WHERE id = :id AND seen_interface IS NOT :interface;
UPDATE targets SET seen_interface = :interface
WHERE server_id = :id AND address = :address AND seen_interface IS NOT :interface;

-- name: db_storage_address_is_taken(text address) -> bool
SELECT true FROM storage_addresses WHERE address = :address AND {OPEN};

-- name: db_host_address_replace(int id, text old, text address)
DELETE FROM host_addresses WHERE host_id = :id AND address = :old;
INSERT OR IGNORE INTO host_addresses VALUES (:id, :address);

-- name: db_node_left_address(int id, text name, text old) -> journal node.set
UPDATE nodes SET left_address = :old WHERE id = :id RETURNING :name, 'it no longer has ' || :old;

-- name: db_target_move(int id, text old, text address) -> journal server.set
UPDATE OR IGNORE targets SET address = :address WHERE server_id = :id AND address = :old
RETURNING {HOST_NAME(:id)}, 'target: ' || :old || ' -> ' || :address;

-- name: db_peer_address_follow(int id, text peer, text seen)
UPDATE hosts SET peer_address = :peer
WHERE id = :id AND :peer NOTNULL AND NOT instr(:seen, ' ' || peer_address || ' ');

-- Only those that were its own count, or a user with root could cut any node off by naming it.
-- name: db_addresses_note_seen(int node_id, text seen)
DELETE FROM host_addresses WHERE host_id = :node_id AND NOT instr(:seen, ' ' || address || ' ');
INSERT OR IGNORE INTO host_addresses SELECT node_id, address FROM storage_addresses
WHERE node_id = :node_id AND instr(:seen, ' ' || address || ' ');
UPDATE nodes SET seen_address = address FROM storage_addresses
WHERE id = :node_id AND node_id = id AND {OPEN} AND seen_address IS NOT address
    AND instr(:seen, ' ' || address || ' ');
UPDATE nodes SET left_address = NULL WHERE id = :node_id AND instr(:seen, ' ' || left_address || ' ');
