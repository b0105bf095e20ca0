-- How the servers' timed jobs have ended, and whether that calls for the administrator.

-- name: db_job_expect(int server_id, text job, bool is_off)
INSERT INTO job_results (server_id, job, is_off, since) VALUES (:server_id, :job, :is_off, now())
ON CONFLICT DO UPDATE SET is_off = :is_off, since = now() WHERE is_off != :is_off;

-- name: db_job_results_clear(int server_id)
UPDATE job_results SET tried_at = NULL, good_at = NULL, problems = '', notes = ''
WHERE server_id = :server_id;

-- name: db_job_result_set(int server_id, text job, int tried_at, int good_at, text problems,
--   text notes)
INSERT OR IGNORE INTO job_results (server_id, job, since) VALUES (:server_id, :job, now());
UPDATE job_results SET tried_at = nullif(:tried_at, 0), good_at = nullif(:good_at, 0),
    problems = :problems, notes = :notes WHERE (server_id, job) = (:server_id, :job);

-- A job is late when it has missed its time twice. "room" is only heard of when snapshots give way.
-- define: JOB_STATES
(SELECT r.*, name AS server, CASE
    WHEN is_off THEN 'off'
    WHEN job = 'room' THEN 'gave-way'
    WHEN problems != '' THEN 'failed'
    WHEN max(since, ifnull(good_at, 0)) < now() - 3600000 *
        CASE job WHEN 'snapshot' THEN 3 WHEN 'backup' THEN 50 WHEN 'check' THEN 15 * 24 END THEN 'late'
    WHEN good_at THEN 'ok' ELSE 'waiting' END AS state
FROM job_results r JOIN current_servers s ON s.id = server_id
WHERE job IN ('snapshot', 'backup', 'check') OR tried_at > now() - 7 * 86400000 OR problems != '');

-- name: db_job_states(int server_id) -> all job_state_row(text server, text job, text state,
--   int good_at, int tried_at, text problems, text notes)
SELECT server, job, state, good_at, tried_at, problems, notes FROM {JOB_STATES}
WHERE :server_id IN (0, server_id) ORDER BY server, job DESC;

-- name: db_status_jobs() -> json
SELECT server, job, state, good_at AS "good_at@", tried_at AS "tried_at@", problems, notes
FROM {JOB_STATES} ORDER BY server, job DESC;

-- name: db_metric_job_times() -> json
SELECT server AS host, job AS task, ifnull(good_at, 0) / 1000 AS value FROM {JOB_STATES}
WHERE job IN ('snapshot', 'backup', 'check') ORDER BY 1, 2;

-- name: db_metric_job_states() -> json
SELECT server AS host, job AS task,
    CASE state WHEN 'off' THEN 1 WHEN 'gave-way' THEN 2 WHEN 'late' THEN 3 WHEN 'failed' THEN 3 ELSE 0 END AS value
FROM {JOB_STATES} ORDER BY 1, 2;

-- Each fault is told once, and its end too. A new lab has a day to set a backup up.
-- name: db_job_notices_due(text email) -> json
SELECT server_id AS id, news,
    CASE WHEN news = '' THEN 'job-recovered' WHEN state = 'off' THEN 'no-backup'
        WHEN job = 'room' THEN 'snapshots-gave-way' ELSE 'job-' || state END AS event,
    now() AS "time@", 'root' AS login, :email AS email, server, job, good_at AS "good_at@",
    iif(job = 'room', notes, problems) AS detail
FROM (SELECT *, CASE WHEN state IN ('failed', 'late') THEN state
        WHEN job = 'room' THEN 'day ' || (tried_at / 86400000)
        WHEN state = 'off' AND job = 'backup' AND since < now() - 86400000 THEN state
        WHEN state = 'ok' THEN '' ELSE told END AS news FROM {JOB_STATES})
WHERE news != told ORDER BY server, job DESC;

-- name: db_job_told(int server_id, text job, text news)
UPDATE job_results SET told = :news WHERE (server_id, job) = (:server_id, :job);
