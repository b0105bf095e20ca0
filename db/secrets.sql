-- A database of its own, which an auditor who reads the records cannot open.
PRAGMA secrets.journal_mode = WAL;
PRAGMA secrets.secure_delete = ON;
CREATE TABLE IF NOT EXISTS secrets.passwords (
    uid INTEGER PRIMARY KEY,
    hash TEXT NOT NULL
) STRICT;
