-- Images, and the reimage or replacement of a node.

-- define: IMAGES
SELECT id, name, kind, vendor, path, sha256, kernel, kernel_sha256, initrd, initrd_sha256
FROM images;

-- name: db_image(int id) -> image_row(int id, text name, text kind, text vendor, text path,
--   text sha256, text kernel, text kernel_sha256, text initrd, text initrd_sha256)
{IMAGES} WHERE id = :id;

-- name: db_image_named(text name) -> image_row
{IMAGES} WHERE name = :name AND removed_at IS NULL;

-- The newest that can boot from the network, and one for this vendor before one for all.
-- name: db_image_for_vendor(text vendor) -> image_row
{IMAGES} WHERE removed_at IS NULL AND kernel NOTNULL
AND (vendor IS NULL OR instr(lower(:vendor), lower(vendor))) ORDER BY vendor IS NULL, id DESC;

-- name: db_image_use(text name) -> image_use_row(text image, text node)
SELECT name, {NODE_NAME} FROM images i
LEFT JOIN reimages ON image_id = i.id AND finished_at IS NULL
WHERE name = :name ORDER BY node_id IS NULL;

-- name: db_image_list() -> list
SELECT name, kind, vendor, size_bytes, kernel NOTNULL AS "pxe?", path, sha256, kernel, initrd,
    added_at AS "added_at@" FROM images WHERE removed_at IS NULL ORDER BY name;

-- name: db_image_add(text name, text kind, text vendor, text path, int size, text sha256,
--   text kernel, text kernel_sha256, text initrd, text initrd_sha256) -> journal image.add
INSERT INTO images (name, kind, vendor, path, size_bytes, sha256, kernel, kernel_sha256, initrd,
    initrd_sha256, added_at) VALUES (:name, :kind, :vendor, :path, :size, :sha256, :kernel,
    :kernel_sha256, :initrd, :initrd_sha256, now())
RETURNING name, format('%s for %s, %s, sha256 %s', kind, ifnull(vendor, 'any vendor'), path, sha256);

-- name: db_image_remove(text name) -> journal image.remove
UPDATE images SET removed_at = now() WHERE name = :name AND removed_at IS NULL
RETURNING name, path || ' is kept';

-- name: db_reimage_candidates() -> ints
SELECT id FROM current_nodes ORDER BY id;

-- A node with its unfinished reimage, whose id is 0 if it has none. No text is NULL.
-- name: db_reimage_of(int node_id) -> reimage_row(text name, text address, text peer_address,
--   text machine, text host_key, text error, bool is_pending, text mac, text serial, text vendor,
--   int id, text method, text image, int image_id, text step, text boot_id, int batch,
--   bool is_enrolled, text failure)
SELECT name, ifnull(address, ''), ifnull(peer_address, ''), ifnull(machine, ''),
    ifnull(host_key, ''), ifnull(trouble, ''), applied_generation < wanted_generation,
    ifnull(mac, ''), ifnull(serial, ''), ifnull(vendor, ''), r.id, ifnull(method, ''),
    ifnull(image, ''), image_id, ifnull(step, ''), ifnull(boot_id, ''), batch, enrolled,
    ifnull(failure, '')
FROM hosts h JOIN nodes USING (id) LEFT JOIN reimages r ON node_id = h.id AND finished_at IS NULL
WHERE h.id = :node_id;

-- name: db_reimage_last(int node_id) -> last_reimage_row(text method, int batch, text outcome,
--   bool is_assigned_since)
SELECT method, batch, outcome,
    EXISTS (SELECT 1 FROM assignments WHERE node_id = :node_id AND valid_from > finished_at)
FROM reimages WHERE node_id = :node_id ORDER BY id DESC LIMIT 1;

-- name: db_reimage_begin(int node_id, text method, int image_id, text image, text boot_id,
--   int batch, text ssh_user, int ssh_port) -> journal node.reimage
UPDATE hosts SET ssh_user = ifnull(ssh_user, :ssh_user), ssh_port = ifnull(ssh_port, :ssh_port)
WHERE id = :node_id;
INSERT INTO reimages (node_id, method, image_id, image, step, boot_id, batch, started_at)
VALUES (:node_id, :method, nullif(:image_id, 0), nullif(:image, ''), 'drain', nullif(:boot_id, ''),
    iif(:batch, :batch, now()), now())
RETURNING {NODE_NAME}, method || ifnull(', image ' || image, '')
    || ifnull((SELECT ', sha256 ' || sha256 FROM images i WHERE i.id = :image_id), '');

-- name: db_reimage_move(int id, text from_step, text step) -> journal node.reimage-step
UPDATE reimages SET step = :step, failure = NULL WHERE id = :id AND step = :from_step
AND finished_at IS NULL RETURNING {NODE_NAME}, :from_step || ' -> ' || :step;

-- name: db_reimage_set_boot_id(int id, text boot_id)
UPDATE reimages SET boot_id = :boot_id WHERE id = :id AND :boot_id != '';

-- name: db_reimage_fail(int id, text step, text failure) -> journal node.reimage-fail
UPDATE reimages SET failure = :failure WHERE id = :id
RETURNING {NODE_NAME}, :step || ': ' || failure;

-- name: db_reimage_mark_host_stopped(int node_id)
UPDATE hosts SET trouble = ifnull(trouble, 'its reimage has stopped')
WHERE id = :node_id AND applied_generation < wanted_generation;

-- name: db_reimage_finish(int id, text outcome, text action) -> journal :action
UPDATE reimages SET finished_at = now(), outcome = :outcome, failure = NULL
WHERE id = :id AND finished_at IS NULL RETURNING {NODE_NAME}, method || ifnull(', image ' || image, '')
    || iif(outcome = 'done', '', ', ' || outcome || ' at the step ' || step);

-- name: db_maintenance_begin(int node_id) -> journal node.hold
INSERT INTO node_holds (node_id, kind, valid_from) VALUES (:node_id, 'maintenance', now())
ON CONFLICT DO NOTHING RETURNING {NODE_NAME}, 'exports, but no logins';

-- name: db_maintenance_end(int node_id) -> journal node.unhold
UPDATE node_holds SET valid_to = now() WHERE node_id = :node_id AND kind = 'maintenance' AND {OPEN}
RETURNING {NODE_NAME}, 'maintenance ends';

-- name: db_users_with_root_on(int node_id) -> texts
SELECT {USER_LOGIN} FROM root_holders WHERE node_id = :node_id ;

-- name: db_server_at_address(text address) -> text
SELECT name FROM current_servers s WHERE address = :address OR peer_address = :address
OR :address IN (SELECT address FROM targets WHERE server_id = s.id
    UNION SELECT address FROM host_addresses WHERE host_id = s.id) LIMIT 1;

-- name: db_other_node_at(int node_id, text address, text mac) -> text
SELECT name FROM current_nodes WHERE id != :node_id AND (address = :address OR mac = :mac) LIMIT 1;

-- name: db_pending_servers_with_errors() -> text
SELECT name || ifnull(' (' || trouble || ')', '') FROM current_servers WHERE pending AND enrolled_at;

-- name: db_host_key_holder(text key) -> key_holder_row(text host, bool is_cloned)
SELECT (SELECT name FROM hosts WHERE host_key = :key),
    EXISTS (SELECT 1 FROM cloned_identities WHERE value = :key);

-- name: db_reimage_accept_key(int node_id, text key, text fingerprint, text address)
--   -> journal node.host-key
UPDATE hosts SET host_key = :key WHERE id = :node_id
RETURNING name, :fingerprint || ', from ' || :address || ' with the token';

-- Ends all trust in the old unit, and keeps its serial.
-- name: db_unit_swap(int node_id, text serial, text mac) -> journal node.replace
INSERT INTO former_units SELECT id, serial, mac, vendor, (SELECT machine FROM hosts
    WHERE id = :node_id AND id IN (SELECT node_id FROM root_holders)), now()
FROM nodes WHERE id = :node_id
RETURNING {NODE_NAME}, format('serial %s, MAC %s -> serial %s, MAC %s', ifnull(serial, 'unknown'),
    ifnull(mac, 'unknown'), ifnull(:serial, 'unknown'), ifnull(:mac, 'unknown'));
UPDATE nodes SET serial = :serial, mac = :mac, vendor = NULL WHERE id = :node_id;
UPDATE hosts SET host_key = NULL, machine = NULL, machine_id = NULL, peer_address = NULL,
    enrolled_at = NULL, trouble = NULL WHERE id = :node_id;
DELETE FROM host_addresses WHERE host_id = :node_id;

-- name: db_unit_is_blank(int node_id)
UPDATE hosts SET applied_generation = wanted_generation WHERE id = :node_id;

-- name: db_unit_begin_setup(int node_id)
INSERT INTO reimages (node_id, method, step, started_at)
VALUES (:node_id, 'replace', 'configure', now());
