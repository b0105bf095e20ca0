-- What makes the journal tamper-evident, and the views for auditors. docs/audit.md describes both.

ALTER TABLE journal ADD COLUMN hash TEXT NOT NULL DEFAULT '';

-- The next entry is chained to this, so that new entries never cover up a missing one.
CREATE TABLE journal_head (
    seq INTEGER NOT NULL,
    hash TEXT NOT NULL
) STRICT;
INSERT INTO journal_head SELECT 0, '';

-- The columns that decide access. A later migration may add one only while it is NULL in all rows.
CREATE TABLE watched_columns (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (source, name)
) STRICT, WITHOUT ROWID;
INSERT INTO watched_columns
SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
WHERE t.type = 'table' AND (
    EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE name = 'valid_to')
    OR t.name IN ('host_accounts', 'pools', 'ssh_keys', 'uid_changes', 'user_holds')
    OR t.name IN ('groups', 'hosts') AND c.name IN ('id', 'kind', 'name', 'ldap_dn', 'removed_at')
    OR t.name = 'nodes' AND c.name IN ('id', 'quarantined', 'installed_at')
    OR t.name = 'servers' AND c.name IN
        ('id', 'root', 'adopted_homes', 'security', 'backend',
         'template', 'exports_file', 'check_command', 'reload_command')
    OR t.name = 'users' AND c.name IN
        ('id', 'login', 'uid', 'gid', 'directory_id', 'server_id',
         'by_hand', 'ends_at', 'removed', 'suspended', 'disabled')
    OR t.name = 'exports' AND c.name IN
        ('id', 'name', 'kind', 'server_id', 'path', 'security', 'audited', 'reader_gid', 'writer_gid',
         'removed_at'));

-- The watched rows that a transaction took away (delta < 0) and put in, as JSON. They belong to its
-- last entry, whose hash covers them. Summed up, they give the watched tables as they stand.
CREATE TABLE journal_facts (
    seq INTEGER NOT NULL,
    source TEXT NOT NULL,
    image TEXT NOT NULL,
    delta INTEGER NOT NULL,
    PRIMARY KEY (seq, source, image)
) STRICT, WITHOUT ROWID;

-- At `time`, the server had confirmed the records as they stood at `clock`.
CREATE TABLE enforcements (
    server_id INTEGER NOT NULL REFERENCES servers,
    clock INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (server_id, clock)
) STRICT, WITHOUT ROWID;

CREATE INDEX former_logins_by_user ON former_logins (user_id, valid_to);

-- Who had which login when.
CREATE VIEW login_spans AS
SELECT user_id, uid, login, valid_to,
    ifnull(lag(valid_to) OVER (PARTITION BY user_id ORDER BY valid_to NULLS LAST), 0) AS valid_from
FROM (SELECT user_id, uid, f.login, valid_to FROM former_logins f JOIN users ON id = user_id
      UNION ALL SELECT id, uid, login, NULL FROM users);

-- Who had which uid when. One that another person gave up counts from then on.
CREATE VIEW uid_spans AS
SELECT user_id, uid, valid_to,
    max(ifnull(lag(valid_to) OVER (PARTITION BY user_id ORDER BY valid_to NULLS LAST), 0),
        (SELECT ifnull(max(done_at), 0) FROM uid_changes
         WHERE old_uid = s.uid AND done_at < ifnull(s.valid_to, 1e18))) AS valid_from
FROM (SELECT user_id, old_uid AS uid, done_at AS valid_to FROM uid_changes WHERE done_at
      UNION ALL SELECT id, uid, NULL FROM users) s;

CREATE VIEW identity_spans AS
SELECT l.user_id, l.login, u.uid, max(l.valid_from, u.valid_from) AS valid_from,
    min(ifnull(l.valid_to, u.valid_to), ifnull(u.valid_to, l.valid_to)) AS valid_to
FROM login_spans l JOIN uid_spans u USING (user_id);

-- Every name that an export has had: a folder that is exported again keeps its id. `given_up` is
-- when it took another name.
CREATE VIEW export_names AS
SELECT export_id, name COLLATE NOCASE AS name, iif(count(next) = count(*), max(next), NULL) AS given_up
FROM (SELECT image ->> 'id' AS export_id, image ->> 'name' AS name,
          lead(time) OVER (PARTITION BY image ->> 'id' ORDER BY seq) AS next
      FROM journal_facts JOIN journal USING (seq) WHERE source = 'exports' AND delta > 0)
GROUP BY export_id, name;

-- When each export was audited, and when not.
CREATE INDEX journal_facts_of_exports ON journal_facts (seq) WHERE source = 'exports';
CREATE VIEW export_spans AS
SELECT export_id, audited, valid_from,
    lead(valid_from) OVER (PARTITION BY export_id ORDER BY valid_from) AS valid_to
FROM (SELECT image ->> 'id' AS export_id, image ->> 'audited' AS audited, time AS valid_from,
          lag(image ->> 'audited') OVER (PARTITION BY image ->> 'id' ORDER BY seq) AS before
      FROM journal_facts JOIN journal USING (seq) WHERE source = 'exports' AND delta > 0)
WHERE audited IS NOT before;

CREATE VIEW audit_journal AS
SELECT seq, strftime('%Y-%m-%dT%H:%M:%SZ', time / 1000, 'unixepoch') AS time, actor, action, subject,
    detail, reason, hash
FROM journal;

CREATE VIEW audit_grants AS
SELECT e.name AS export, p.name AS "group", u.login, g.mode,
    strftime('%Y-%m-%dT%H:%M:%SZ', g.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', min(ifnull(g.valid_to, g.ends_at), ifnull(g.ends_at, g.valid_to)) / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = g.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = g.valid_from) AS reason
FROM grants g JOIN exports e ON e.id = g.export_id
LEFT JOIN groups p ON p.id = g.group_id LEFT JOIN users u ON u.id = g.user_id;

CREATE VIEW audit_memberships AS
SELECT p.name AS "group", u.login, u.uid, m.role, m.source,
    strftime('%Y-%m-%dT%H:%M:%SZ', m.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', min(ifnull(m.valid_to, m.ends_at), ifnull(m.ends_at, m.valid_to)) / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = m.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = m.valid_from) AS reason
FROM memberships m JOIN groups p ON p.id = m.group_id JOIN users u ON u.id = m.user_id;

CREATE VIEW audit_assignments AS
SELECT h.name AS node, u.login, u.uid, a.sudo,
    strftime('%Y-%m-%dT%H:%M:%SZ', a.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', min(ifnull(a.valid_to, a.ends_at), ifnull(a.ends_at, a.valid_to)) / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = a.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = a.valid_from) AS reason
FROM assignments a JOIN hosts h ON h.id = a.node_id JOIN users u ON u.id = a.user_id;

CREATE VIEW audit_user_states AS
SELECT u.login, u.uid, s.state,
    strftime('%Y-%m-%dT%H:%M:%SZ', s.valid_from / 1000, 'unixepoch') AS since,
    strftime('%Y-%m-%dT%H:%M:%SZ', s.valid_to / 1000, 'unixepoch') AS until,
    (SELECT actor FROM journal WHERE time = s.valid_from) AS actor,
    (SELECT reason FROM journal WHERE time = s.valid_from) AS reason
FROM user_states s JOIN users u ON u.id = s.user_id;
