-- A row here says that the lab may have gone on since these records were written. They reach no
-- host until the administrator has accepted them.
CREATE TABLE doubts (
    since INTEGER NOT NULL,
    cause TEXT NOT NULL,
    -- Whether the counters have been raised to what every server remembers. If not, no id is given
    -- out until each server has been applied to.
    ids_known INTEGER NOT NULL,
    accepted_at INTEGER
) STRICT;
