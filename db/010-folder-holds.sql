-- A home or an export's folder whose owner, mode or ACL could not be set. No export rule names it.
CREATE TABLE folder_holds (
    server_id INTEGER NOT NULL REFERENCES servers,
    path TEXT NOT NULL,
    valid_from INTEGER NOT NULL,
    valid_to INTEGER
) STRICT;
CREATE UNIQUE INDEX open_folder_holds ON folder_holds (server_id, path) WHERE valid_to IS NULL;
INSERT INTO watched_columns SELECT 'folder_holds', name FROM pragma_table_info('folder_holds');
