-- The security that a server or an export had until then, and that its old rules may still have.
CREATE TABLE former_security (
    owner_table TEXT NOT NULL CHECK (owner_table IN ('servers', 'exports')),
    owner_id INTEGER NOT NULL,
    security TEXT, -- NULL for an export that followed its server
    valid_to INTEGER NOT NULL,
    PRIMARY KEY (owner_table, owner_id, valid_to)
) STRICT;
INSERT INTO watched_columns SELECT 'former_security', name FROM pragma_table_info('former_security');
