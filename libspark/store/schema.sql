-- name: db_schema_version() -> int
PRAGMA main.user_version;

-- name: db_schema_upgrade_time(int time) -> int
SELECT max(clock + 1, :time) FROM lab;

-- name: db_schema_journal_upgrade(int from_version, text backup) -> journal db.migrate
SELECT 'records', format('schema %d -> %d; the backup is %s', :from_version, user_version, :backup)
FROM pragma_user_version;

-- The names that the table $1 and the JSON pairs in :wanted do not define alike.
-- define: SCHEMA_DIFFERENCES
SELECT DISTINCT name FROM (SELECT name, sql FROM $1 UNION ALL SELECT value ->> 0, value ->> 1 FROM json_each(:wanted))
WHERE name NOT GLOB 'sqlite_*' GROUP BY name, without_layout(sql) HAVING count(*) != 2;

-- name: db_schema_records_differences(text wanted) -> texts
WITH present AS (SELECT name, sql FROM main.sqlite_schema
    UNION ALL SELECT 'the watch on ' || source || '.' || name, '' FROM main.watched_columns)
{SCHEMA_DIFFERENCES(present)};

-- name: db_schema_events_differences(text wanted) -> texts
{SCHEMA_DIFFERENCES(trail.sqlite_schema)};
