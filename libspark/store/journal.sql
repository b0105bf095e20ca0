-- The journal's chain, and its account of the rows that decide access.

-- For each watched table: its columns, and an expression for a row in which @ stands for that row.
-- It is NULL for a host's account that has no rights, which is only an observation.
-- define: WATCHED_TABLES
(SELECT source, group_concat(format('"%w"', name)) AS names,
    format('iif(%s, json_patch(''{}'', json_object(%s)), NULL)',
        iif(source = 'host_accounts', '@.admitted OR @.accepted OR @.privileged', 'true'),
        group_concat(format('%Q, @."%w"', name, name))) AS image
FROM (SELECT * FROM watched_columns ORDER BY source, name) GROUP BY source);

-- define: NOTE_FACT
format('INSERT INTO noted_facts VALUES (%Q, %s, %d);', source, replace(image, '@', $1), $2);

-- name: db_journal_triggers() -> texts
SELECT format('CREATE TEMP TRIGGER IF NOT EXISTS "watch %w %s" AFTER %s %s ON main."%w" ',
        source, verb, verb, iif(verb = 'UPDATE', 'OF ' || names, ''), source)
    || 'BEGIN ' || iif(verb = 'INSERT', '', {NOTE_FACT('OLD', -1)})
    || iif(verb = 'DELETE', '', {NOTE_FACT('NEW', 1)}) || ' END'
FROM {WATCHED_TABLES}, (SELECT column1 AS verb FROM (VALUES ('INSERT'), ('UPDATE'), ('DELETE')));

-- name: db_journal_is_watching() -> bool
SELECT 1 FROM temp.sqlite_schema WHERE name = 'noted_facts';

-- Without recursive triggers, a row that REPLACE removes would go unnoted. A server has enforced
-- the records only if all of its script went well: it may have failed to lock a home.
-- name: db_journal_watch()
PRAGMA recursive_triggers = ON;
CREATE TEMP TRIGGER IF NOT EXISTS note_enforcement AFTER UPDATE OF applied_generation ON main.hosts
WHEN NEW.kind = 'server' AND NEW.applied_clock AND NEW.trouble IS NULL AND NEW.contacted_at = now()
BEGIN INSERT OR IGNORE INTO enforcements VALUES (NEW.id, NEW.applied_clock, now()); END;
CREATE TEMP TABLE noted_facts (source TEXT, image TEXT, delta INTEGER);

-- name: db_journal_facts_view() -> text
SELECT 'CREATE TEMP VIEW IF NOT EXISTS present_facts AS ' || ifnull(group_concat(
        format('SELECT * FROM (SELECT %Q AS source, %s || '''' AS image FROM main."%w" r)',
            source, replace(image, '@', 'r'), source) || ' WHERE image NOT NULL', ' UNION ALL '),
    'SELECT NULL AS source, NULL AS image WHERE false')
FROM {WATCHED_TABLES};

-- name: db_journal_note_present_facts()
INSERT INTO noted_facts SELECT source, image, 1 FROM present_facts;
DROP VIEW present_facts;

-- Moves the noted rows to that entry, and names their tables.
-- name: db_journal_take_facts(int seq) -> text
INSERT OR REPLACE INTO journal_facts SELECT :seq, source, image, sum(delta) FROM noted_facts
WHERE image NOT NULL GROUP BY source, image HAVING sum(delta) != 0;
DELETE FROM noted_facts;
SELECT DISTINCT source FROM journal_facts WHERE seq = :seq;

-- Entries that someone has slipped in past the head stay, for `audit verify` to find.
-- name: db_journal_end() -> journal_end_row(int head, text hash, int last)
SELECT seq, hash, max(ifnull(seq, 0), (SELECT ifnull(max(seq), 0) FROM journal))
FROM (SELECT 1) LEFT JOIN journal_head;

-- name: db_journal_append(int seq, text actor, text action, text subject, text detail, text reason)
INSERT INTO journal (seq, time, actor, action, subject, detail, reason)
VALUES (:seq, now(), :actor, :action, :subject, :detail, coalesce(:reason, ''));

-- name: db_journal_set_hash(int seq, text hash)
UPDATE journal SET hash = :hash WHERE seq = :seq;

-- name: db_journal_set_head(int seq, text hash)
UPDATE lab SET clock = now();
DELETE FROM journal_head;
INSERT INTO journal_head VALUES (:seq, :hash);

-- These two give what an entry's hash is made of.
-- name: db_journal_hashed_entry(int seq) -> each hashed_entry_row(int seq, int time, text actor,
--   text action, text subject, text detail, text reason)
SELECT seq, time, actor, action, subject, detail, reason FROM journal WHERE seq = :seq;

-- name: db_journal_hashed_facts(int seq) -> each hashed_fact_row(text source, text image, int delta)
SELECT source, image, delta FROM journal_facts WHERE seq = :seq ORDER BY source, image;

-- Turning it off is the last thing that syslog hears.
-- name: db_journal_syslog_lines(int first, bool is_on) -> texts
SELECT 'journal ' || json_object('seq', seq, 'hash', hash, 'actor', actor, 'action', action,
    'subject', subject, 'detail', detail, 'reason', reason)
FROM journal WHERE seq >= :first AND time = now()
    AND (:is_on OR (action, subject) = ('config.set', 'audit.syslog'))
ORDER BY seq;
