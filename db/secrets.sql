-- A database of its own, which an auditor who reads the records cannot open.
PRAGMA secrets.journal_mode = WAL;
PRAGMA secrets.secure_delete = ON;
CREATE TABLE IF NOT EXISTS secrets.passwords (
    uid INTEGER PRIMARY KEY,
    hash TEXT NOT NULL
) STRICT;
CREATE TABLE IF NOT EXISTS secrets.realm (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    secret TEXT NOT NULL
) STRICT;
-- `access` is what the servers get. The key encrypts the controller's state, and stays here.
CREATE TABLE IF NOT EXISTS secrets.backup (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    access TEXT NOT NULL,
    state_key TEXT NOT NULL
) STRICT;
