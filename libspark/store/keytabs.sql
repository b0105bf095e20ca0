-- The hosts' principals in the realm.

-- name: db_keytabs_stale(text realm) -> texts
SELECT name FROM keytabs WHERE realm = :realm AND issued_at IS NULL;
