-- The hosts' principals in the realm.

-- name: db_keytab(text realm, text name) -> keytab_row(bool is_ours, int issued_at)
SELECT deleted_at IS NULL, issued_at FROM keytabs WHERE realm = :realm AND name = :name;

-- name: db_keytab_show(text realm, text name, int host_id) -> json
SELECT h.name AS host, kind, format('host/%s@%s', :name, :realm) AS principal,
    iif(issued_at, 'issued', iif(k.name IS NULL, 'not issued', 'owed')) AS state,
    issued_at AS "issued_at@"
FROM hosts h LEFT JOIN keytabs k ON k.name = :name AND realm = :realm WHERE h.id = :host_id;

-- name: db_keytabs_stale(text realm) -> texts
SELECT name FROM keytabs WHERE realm = :realm AND issued_at IS NULL;

-- name: db_keytabs_of_removed_hosts(text realm) -> texts
SELECT k.name FROM keytabs k JOIN hosts h ON h.id = host_id
WHERE realm = :realm AND deleted_at IS NULL AND NOT taken_over AND removed_at NOTNULL;

-- name: db_keytab_hosts() -> ints
SELECT id FROM hosts WHERE removed_at IS NULL AND enrolled_at NOTNULL;

-- name: db_keytab_begin(text realm, text name, int host_id, bool taken_over)
INSERT INTO keytabs (realm, name, host_id, taken_over) VALUES (:realm, :name, :host_id, :taken_over)
ON CONFLICT DO UPDATE SET host_id = :host_id, issued_at = NULL, deleted_at = NULL,
    taken_over = iif(deleted_at IS NULL, taken_over, :taken_over);

-- name: db_keytab_undo(text realm, text name, bool was_ours, int issued_at)
DELETE FROM keytabs WHERE realm = :realm AND name = :name AND NOT :was_ours;
UPDATE keytabs SET issued_at = nullif(:issued_at, 0) WHERE realm = :realm AND name = :name;

-- name: db_keytab_finish(text realm, text name, int host_id)
UPDATE keytabs SET issued_at = now(), host_id = :host_id WHERE realm = :realm AND name = :name;

-- name: db_keytab_delete(text realm, text name) -> journal keytab.delete
UPDATE keytabs SET issued_at = NULL, deleted_at = now() WHERE realm = :realm AND name = :name
RETURNING name, 'from ' || realm;
