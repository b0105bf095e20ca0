-- What snapshots need from the records. They themselves are only on the servers.

-- name: db_held_projects() -> ints
SELECT project_id FROM user_holds JOIN users ON id = user_id ORDER BY 1;

-- Whose a project id is, or was.
-- name: db_project_holder(int project) -> project_holder_row(text kind, text name, bool is_held)
SELECT 'home', login, id IN (SELECT user_id FROM user_holds) FROM users WHERE project_id = :project
UNION ALL SELECT 'export', name, false FROM exports WHERE project_id = :project;
