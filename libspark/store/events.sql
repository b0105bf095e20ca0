-- Collected events: their chain, how far each log has been read, and retention.

-- Events that someone has slipped in after the head stay, for `audit verify` to find.
-- name: db_events_head() -> events_head_row(int id, text hash, int highest_id)
SELECT h.id, ifnull(hash, ''), max(ifnull(h.id, 0), ifnull(highest, 0))
FROM (SELECT max(id) AS highest FROM events) LEFT JOIN events_head h;
-- name: db_events_set_head(int id, text hash)
UPDATE events_head SET id = :id, hash = :hash;
-- name: db_events_all() -> each event_row(int id, int time, int until, text source, text host,
--   text action, int uid, text login, text node, text client, text export, text path, text detail,
--   text hash)
SELECT id, time, until, source, host, action, uid, login, node, client, export, path, detail,
    lower(hex(hash)) FROM events ORDER BY id;
-- name: db_event_hash(int id) -> text
SELECT coalesce((SELECT lower(hex(hash)) FROM events WHERE id = :id),
    (SELECT iif(last = :id, hash_after, 'pruned') FROM pruned WHERE :id BETWEEN first AND last));

-- name: db_block(int id) -> block_row(int id, int earliest, int latest)
SELECT * FROM blocks WHERE id = :id;
-- Not in the order of `latest`, in which one late event would put an old block first.
-- name: db_blocks_before(int until) -> all block_row
SELECT * FROM blocks WHERE earliest < :until ORDER BY id DESC;
-- name: db_block_count(int id, int since, int until, int limit) -> int
SELECT count(*) FROM (SELECT 1 FROM events INDEXED BY events_by_time
    WHERE id >> 15 = :id AND time >= :since AND time < :until LIMIT :limit);
-- name: db_block_extend(int id, int earliest, int latest)
INSERT INTO blocks VALUES (:id, :earliest, :latest)
ON CONFLICT DO UPDATE SET earliest = min(earliest, :earliest), latest = max(latest, :latest);

-- name: db_events_enlarge_cache()
PRAGMA trail.cache_size = -24000;
-- name: db_hosts_to_collect() -> ints
SELECT id FROM hosts WHERE removed_at IS NULL AND enrolled_at ORDER BY kind DESC, id;
-- name: db_cursor(int host_id, text log) -> cursor_row(text position, int covered)
SELECT position, coalesce(covered, enrolled_at)
FROM hosts LEFT JOIN cursors ON host_id = id AND feed = :log WHERE id = :host_id;
-- name: db_cursor_move(int host_id, text log, text position, int covered, text error)
INSERT INTO cursors VALUES (:host_id, :log, :position, nullif(:covered, 0), :error)
ON CONFLICT DO UPDATE SET position = ifnull(:position, position),
    covered = iif(:covered, :covered, covered), trouble = :error;

-- What a uid, login, address, Ganesha path or folder meant, and when. Of two who had one login,
-- the earlier comes first: a first login has no known beginning.
-- name: db_spans_by_uid() -> all span_row(text key, text name, int number, int since, int until)
SELECT CAST(uid AS TEXT), login, uid, valid_from, valid_to FROM identity_spans ORDER BY 1;
-- name: db_spans_by_login() -> all span_row
SELECT login, login, uid, valid_from, valid_to FROM identity_spans ORDER BY 1, valid_to NULLS LAST;
-- name: db_spans_by_address() -> all span_row
SELECT a.address, name, id, valid_from, valid_to
FROM storage_addresses a JOIN hosts ON id = node_id ORDER BY 1;
-- name: db_spans_by_label() -> all span_row
SELECT pseudo_path, path, 0, 0, NULL FROM ganesha_ids ORDER BY 1, number DESC;
-- name: db_spans_by_folder() -> all span_row
SELECT path, name, server_id, 0, removed_at FROM exports
WHERE path IS NOT NULL ORDER BY 1, removed_at NULLS LAST;

-- From the journal's entry j: a pruning's cutoff in seconds, and the days that a setting gave.
-- define: PRUNED_UNTIL
unixepoch(substr(j.detail, instr(j.detail, 'before ') + 7, 20));
-- define: RETENTION_SET
(0 + substr(j.detail, instr(j.detail, '-> ') + 3));
-- name: db_retention_at(int seq) -> int
SELECT {RETENTION_SET} FROM journal j WHERE seq <= :seq AND subject = 'audit.retention_days'
    AND action IN ('config.set', 'audit.retention') ORDER BY seq DESC LIMIT 1;

-- define: HELD_UIDS
SELECT uid FROM user_holds JOIN uid_spans USING (user_id);
-- name: db_held_uids() -> text
{HELD_UIDS};
-- Fills `runs` with the events that go, and counts them. While anyone is held, the gaps stay too:
-- they say what is not known of that person.
-- name: db_prune_choose(int cutoff, int limit) -> int
CREATE TEMP TABLE IF NOT EXISTS runs (first INTEGER PRIMARY KEY, last, hash_before, hash_after);
DELETE FROM runs;
INSERT INTO runs
SELECT first, last, coalesce((SELECT lower(hex(hash)) FROM events WHERE id = first - 1),
        (SELECT iif(p.last = r.first - 1, hash_after, NULL) FROM pruned p
         WHERE p.first < r.first ORDER BY p.first DESC LIMIT 1), ''),
    (SELECT lower(hex(hash)) FROM events WHERE id = last)
FROM (SELECT min(id) AS first, max(id) AS last FROM (
    SELECT id, id - row_number() OVER (ORDER BY id) AS run FROM (
        SELECT e.id FROM blocks b CROSS JOIN events e INDEXED BY events_by_time
        ON e.id >> 15 = +b.id WHERE earliest < :cutoff AND time < :cutoff
            AND iif(until, until < :cutoff AND NOT EXISTS (SELECT 1 FROM user_holds),
                uid IS NULL OR uid NOT IN ({HELD_UIDS})) LIMIT :limit)) GROUP BY run) r;
SELECT sum(last - first + 1) FROM runs;
-- name: db_prune_chosen() -> each run_row(int first, int last, text hash_before, text hash_after)
SELECT * FROM runs ORDER BY first;
-- name: db_prune_remove()
BEGIN;
INSERT INTO pruned SELECT *, (SELECT max(seq) FROM journal WHERE time = now()) FROM runs;
DELETE FROM events
WHERE id IN (SELECT id FROM runs CROSS JOIN events ON id BETWEEN first AND last);
DELETE FROM blocks AS b WHERE NOT EXISTS (SELECT 1 FROM events e WHERE e.id >> 15 = +b.id);

-- name: db_pruned_runs(int seq) -> each run_row
SELECT first, last, hash_before, hash_after FROM pruned WHERE seq = :seq ORDER BY first;
-- name: db_pruned_run_within(int first, int last) -> run_row
SELECT first, last, hash_before, hash_after FROM pruned
WHERE first >= :first AND last BETWEEN first AND :last ORDER BY first LIMIT 1;
-- name: db_prunings() -> all pruning_row(int seq, int first_event, int days_kept, text time,
--   text actor, text what)
SELECT seq, min(first), min(time, now()) / 86400000 - {PRUNED_UNTIL} / 86400, time_text(time),
    actor, substr(detail, 1, instr(detail, ', digest') - 1)
FROM pruned LEFT JOIN journal j USING (seq) GROUP BY seq;
-- Its entry must have that digest, and a cutoff that this or an earlier retention gives.
-- name: db_pruning_is_journalled(int seq, text digest, int retention) -> bool
SELECT 1 FROM journal j, (SELECT :retention AS days UNION SELECT {RETENTION_SET} FROM journal j
    WHERE subject = 'audit.retention_days' AND seq < :seq)
WHERE seq = :seq AND action = 'audit.prune' AND detail GLOB '* digest ' || :digest
    AND days AND time / 86400000 - days - {PRUNED_UNTIL} / 86400 IN (0, 1);
