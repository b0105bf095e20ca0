-- Records that may be older than the lab, as those of a backup are.

-- The cause completes "the records may be out of date, since".
-- name: db_stale_mark(text cause, bool ids_known) -> journal db.doubt
INSERT INTO doubts SELECT now(), :cause, :ids_known, NULL
WHERE NOT EXISTS (SELECT 1 FROM doubts WHERE accepted_at IS NULL AND ids_known <= :ids_known)
RETURNING 'records', cause;

-- name: db_stale_accept() -> journal db.accept
UPDATE doubts SET accepted_at = now() WHERE accepted_at IS NULL
RETURNING 'records', 'they count, although ' || cause;

-- name: db_stale_cause() -> text
SELECT cause FROM doubts WHERE accepted_at IS NULL ORDER BY since DESC LIMIT 1;

-- define: SERVERS_NOT_SEEN_SINCE_STALE
FROM doubts d CROSS JOIN hosts h
WHERE h.kind = 'server' AND h.removed_at IS NULL AND ifnull(h.contacted_at, 0) <= d.since;

-- name: db_stale_servers_with_ids() -> text
SELECT DISTINCT h.name {SERVERS_NOT_SEEN_SINCE_STALE} AND NOT d.ids_known AND h.enrolled_at < d.since;

-- Whether a server may still have export rules from records that these have replaced.
-- name: db_stale_rules_remain() -> bool
SELECT 1 {SERVERS_NOT_SEEN_SINCE_STALE};
