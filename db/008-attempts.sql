-- Records that may have been sent to a server, which has not confirmed them or any later ones.
-- Their rules may be in force there, so a withdrawal has to reckon with them.
CREATE TABLE attempts (
    server_id INTEGER NOT NULL REFERENCES hosts,
    clock INTEGER NOT NULL,      -- the time of those records
    generation INTEGER NOT NULL, -- the server's wanted_generation at that time
    PRIMARY KEY (server_id, clock)
) STRICT;
