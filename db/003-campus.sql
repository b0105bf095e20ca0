-- People of the directory whom the records cannot take as they are. A row lasts while reads of the
-- directory keep finding it.
CREATE TABLE conflicts (
    directory_id TEXT NOT NULL,
    -- login, uid: the user is someone else, and has this person's login or uid.
    -- new-uid: the user is this person, with another uid. lab-group: there is no user in the way.
    kind TEXT NOT NULL CHECK (kind IN ('login', 'uid', 'new-uid', 'lab-group')),
    user_id INTEGER REFERENCES users,
    login TEXT NOT NULL, -- these three as the directory has them
    uid INTEGER NOT NULL,
    name TEXT NOT NULL,
    found_at INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    accepted INTEGER NOT NULL DEFAULT 0, -- the administrator knows, and wants no more warnings
    PRIMARY KEY (directory_id, kind)
) STRICT;

CREATE VIEW described_conflicts AS
SELECT c.*, u.login AS user_login, u.uid AS user_uid,
    CASE WHEN kind = 'new-uid' THEN
        format('%s has the uid %d in the directory, but the files belong to uid %d, which is kept',
               u.login, c.uid, u.uid)
    WHEN kind = 'lab-group' THEN
        format('%s of the directory is left out, since the uid or gid is that of one of the lab''s groups',
               c.login)
    WHEN known.id IS NOT NULL THEN
        format('%s is now %s in the directory, but another user still has that login',
               known.login, c.login)
    ELSE
        format('%s (uid %d) of the directory is left out, since the user %s (uid %d) is someone else',
               c.login, c.uid, u.login, u.uid)
    END AS text
FROM conflicts c LEFT JOIN users u ON u.id = c.user_id
LEFT JOIN users known ON known.directory_id = c.directory_id;

CREATE VIEW current_conflicts AS SELECT * FROM described_conflicts WHERE NOT accepted;

-- The user had old_uid until done_at. While that is NULL the files are changing owner, and the user
-- is suspended.
CREATE TABLE uid_changes (
    user_id INTEGER NOT NULL REFERENCES users,
    old_uid INTEGER NOT NULL,
    old_gid INTEGER NOT NULL,
    new_uid INTEGER NOT NULL,
    new_gid INTEGER NOT NULL,
    done_at INTEGER
) STRICT;
CREATE UNIQUE INDEX open_uid_changes ON uid_changes (user_id) WHERE done_at IS NULL;

-- Hosts' principals, or computer accounts, that sparklab has made or taken over.
CREATE TABLE keytabs (
    realm TEXT NOT NULL,
    name TEXT NOT NULL, -- the FQDN in host/FQDN and nfs/FQDN
    host_id INTEGER NOT NULL REFERENCES hosts,
    issued_at INTEGER,  -- NULL while the host may lack the keys that the KDC has
    deleted_at INTEGER,
    taken_over INTEGER NOT NULL DEFAULT 0, -- it was there before, and outlasts the host
    PRIMARY KEY (realm, name)
) STRICT;
