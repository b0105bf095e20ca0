/* Gathers events from all hosts side by side, a page from each at a time. */
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>

#include "apply/clock.h"
#include "apply/host_task.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "jobs/audit/intake.h"
#include "jobs/audit/trail.h"
#include "jobs/commands.h"
#include "plan/server.h"
#include "store/change.h"
#include "store/journal.h"
#include "store/lookup.h"
#include "store/open.h"

enum {
    /* What all hosts may send in one round, and the bounds of one's share. */
    ROUND_BYTES = 8 << 20,
    LARGEST_PAGE = 6 << 20,
    SMALLEST_PAGE = 16 << 10,
    /* A node on which a user has root could otherwise keep a collection going for ever. */
    NODE_BYTES = 32 << 20,
    ROUND_LIMIT = 2000,
};

struct source {
    const struct host *host;
    struct intake intake;
    size_t bytes; /* that it has been asked for */
    const char *failure;
};

struct collection {
    spark_lab *lab;
    struct model model;
    struct history history;
    VECTOR(struct source) sources;
};

static void collection_free(struct collection *collection)
{
    EACH (source, &collection->sources)
        buffer_free(&source->intake.trouble);
    free(collection->sources.items);
    history_free(&collection->history);
    model_free(&collection->model);
}

static spark_status set_cursor(spark_lab *lab, struct script *script, const struct host *host,
                               const char *feed)
{
    AUTO(rows, rows);
    AUTO_BUFFER(name);

    TRY(db_query(lab, &rows,
                 "SELECT position, coalesce(covered, enrolled_at) FROM hosts"
                 " LEFT JOIN cursors ON host_id = id AND feed = ? WHERE id = ?",
                 feed, host->id));
    while (rows_next(&rows)) {
        buffer_printf(&name, "%s_position", feed);
        script_set(script, buffer_text(&name), rows_text(&rows, 0));
        buffer_truncate(&name, strlen(feed));
        buffer_add(&name, "_covered");
        script_set_number(script, buffer_text(&name), rows_integer(&rows, 1));
    }
    TRY(buffer_check(&name, script->error));
    return rows.status;
}

static spark_status describe(spark_lab *lab, struct script *script, const struct model *model,
                             const struct host *host, size_t page_bytes)
{
    const struct server *server = host->is_server ? (const struct server *)host : NULL;
    /* A machine with both roles reports its logins once, as a node. */
    const char *topics = !server ? "logins" : server->also_node ? "mounts" : "logins mounts";

    script_include(script, "host/common.sh");
    script_set(script, "lab_id", model->lab_id);
    script_set(script, "ssh_user", host->ssh_user);
    script_set(script, "topics", topics);
    script_set(script, "traced", server && tracer_is_wanted(model, server) ? "yes" : "");
    script_set(script, "backend", server ? server->backend : "");
    script_set_number(script, "page_bytes", (int64_t)page_bytes);
    TRY(set_cursor(lab, script, host, FEED_LOG));
    TRY(set_cursor(lab, script, host, FEED_TRACE));
    TRY(set_cursor(lab, script, host, FEED_GANESHA));
    script_set_template(script, "messages_program", "audit/messages.pl", NULL);
    script_set_template(script, "fetch_program", "audit/fetch.pl", NULL);
    script_include(script, "audit/collect.sh");
    return script_check(script);
}

static spark_status commit_page(spark_lab *lab)
{
    return sqlite3_get_autocommit(lab->db) ? SPARK_OK : sql_script(lab, "COMMIT");
}

/* Gives NULL if it failed. */
static void *run_commit(void *database)
{
    return sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK ? database : NULL;
}

/*
 * The hosts read their next pages while the last one goes to disk; asking them needs no database.
 * If that commit fails, their answers are dropped.
 */
static spark_status commit_and_ask(spark_lab *lab, host_tasks *list)
{
    pthread_t thread;
    void *committed = NULL;

    if (sqlite3_get_autocommit(lab->db) || thread_start(&thread, run_commit, lab->db) != 0) {
        TRY(commit_page(lab));
        return host_tasks_run(lab, "collecting", list);
    }

    spark_status status = host_tasks_run(lab, "collecting", list);
    return pthread_join(thread, &committed) == 0 && committed ? status : sql_failure(lab);
}

static spark_status take_task(struct collection *collection, struct source *source,
                              struct host_task *task, int64_t asked)
{
    struct intake *intake = &source->intake;

    TRY(commit_page(collection->lab));
    intake->has_more = false;
    buffer_truncate(&intake->trouble, 0);
    source->failure = task->failure;
    if (task->failure) {
        buffer_add_buffer(&intake->trouble, &task->detail);
        return db_run(collection->lab,
                      "INSERT INTO cursors (host_id, feed, trouble) SELECT ?1, column1, ?2"
                      " FROM (VALUES ('log'), ('trace')) WHERE column1 = 'log' OR ?3"
                      " ON CONFLICT DO UPDATE SET trouble = ?2",
                      source->host->id, buffer_text(&task->detail), source->host->is_server);
    }
    TRY(intake_answer(collection->lab, &collection->history, source->host, asked, &task->job.out,
                      intake));
    if (intake->has_more && !source->host->is_server && source->bytes > NODE_BYTES) {
        intake->has_more = false;
        buffer_add_item(&intake->trouble, "; ", "there is more to collect");
    }
    return SPARK_OK;
}

static spark_status run_round(struct collection *collection, size_t count)
{
    spark_lab *lab = collection->lab;
    size_t share = ROUND_BYTES / count;
    size_t page = share > LARGEST_PAGE    ? LARGEST_PAGE
                  : share < SMALLEST_PAGE ? SMALLEST_PAGE
                                          : share;
    int64_t asked = date_now();
    AUTO_HOST_TASKS(list);

    EACH (source, &collection->sources) {
        struct script *script;
        if (!source->intake.has_more)
            continue;
        TRY(host_tasks_add(lab, &list, source->host, "", &script));
        TRY(describe(lab, script, &collection->model, source->host, page));
        source->bytes += page;
    }
    TRY(commit_and_ask(lab, &list));
    /* Only now: an event may be about a user whom a command added while the hosts were asked. */
    history_free(&collection->history);
    collection->history = (struct history){0};
    TRY(history_load(lab, &collection->history));

    struct host_task *task = list.items;
    EACH (source, &collection->sources)
        if (source->intake.has_more)
            TRY(take_task(collection, source, task++, asked));
    return SPARK_OK;
}

static spark_status choose_sources(struct collection *collection, const char *hosts)
{
    spark_lab *lab = collection->lab;
    AUTO_INTEGERS(ids);

    TRY(model_load_now(lab, &collection->model));
    if (hosts)
        TRY(find_hosts(lab, hosts, &ids));
    else
        TRY(db_integers(lab, &ids,
                        "SELECT id FROM hosts WHERE removed_at IS NULL AND enrolled_at"
                        " ORDER BY kind DESC, id"));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&collection->model, *id);
        struct source *source = host ? vector_push(&collection->sources) : NULL;
        if (host && !source)
            return fail_memory(&lab->error);
        if (source)
            *source = (struct source){.host = host, .intake.has_more = true};
    }
    return SPARK_OK;
}

static spark_status give_outcome(struct collection *collection, char **json)
{
    spark_lab *lab = collection->lab;
    json_auto_t *list = json_array();
    AUTO_STRINGS(behind);
    AUTO_BUFFER(folded);

    EACH (source, &collection->sources) {
        const struct intake *intake = &source->intake;
        bool is_whole = !intake->trouble.length && !intake->has_more;
        const char *result = source->failure ? source->failure : is_whole ? "collected" : "partial";
        TRY(json_push(list,
                      json_pack("{ss ss sI sI so}", "host", source->host->name, "result", result,
                                "events", (json_int_t)intake->events, "gaps",
                                (json_int_t)intake->gaps, "detail",
                                json_text(buffer_text(&intake->trouble))),
                      &lab->error));
        if (!is_whole)
            TRY(strings_add(&behind, source->host->name, &lab->error));
    }
    TRY(json_give(list, json, &lab->error));
    if (!behind.count)
        return SPARK_OK;
    hostlist_fold(&behind, &folded);
    return lab_fail(lab, SPARK_MISMATCH,
                    "not everything was collected from %s; until it is, that shows as a gap",
                    buffer_text(&folded));
}

static spark_status finish(spark_lab *lab)
{
    AUTO_BUFFER(line);
    int64_t pruned;

    TRY(trail_prune(lab, &pruned));
    if (pruned)
        lab_note(lab, "pruned %lld events that were past audit.retention_days", (long long)pruned);
    if (!setting_flag(lab->settings, "audit.syslog"))
        return SPARK_OK;
    TRY(db_text(lab, &line,
                "SELECT 'events ' || json_object('id', id, 'hash', hash) FROM events_head"));
    syslog_line(buffer_text(&line));
    return SPARK_OK;
}

static spark_status collect(spark_lab *lab, const char *hosts, char **json)
{
    CLEANUP(collection_free) struct collection collection = {.lab = lab};

    TRY(sql_script(lab, "PRAGMA trail.cache_size = -24000"));
    TRY(choose_sources(&collection, hosts));
    for (int round = 0; round < ROUND_LIMIT; round++) {
        size_t count = 0;
        EACH (source, &collection.sources)
            count += source->intake.has_more;
        if (!count)
            break;
        TRY(run_round(&collection, count));
    }
    TRY(commit_page(lab));
    TRY(finish(lab));
    return give_outcome(&collection, json);
}

/* Two collections would read from the same cursors. The lock lies where no auditor can hold it. */
static spark_status take_lock(spark_lab *lab, int *lock)
{
    AUTO_BUFFER(path);

    TRY(lab_state_path(lab, STATE_SECRETS "/collect.lock", &path));
    *lock = open(buffer_text(&path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return SPARK_OK;
    if (*lock >= 0 && errno == EWOULDBLOCK) {
        lab_note(lab, "waiting for another collection to end");
        if (flock(*lock, LOCK_EX) == 0)
            return SPARK_OK;
    }
    return lab_fail(lab, SPARK_FAILED, "cannot lock %s: %s", buffer_text(&path), strerror(errno));
}

spark_status cmd_audit_collect(spark_lab *lab, struct spark_request *request)
{
    AUTO_CLOSE int lock = -1;

    TRY(change_check_writable(lab));
    /* The time stamps events and prunes them. They wait on the hosts meanwhile. */
    TRY(clock_require(lab));
    TRY(take_lock(lab, &lock));
    TRY(events_attach(lab, false));

    spark_status status = events_detach(lab, collect(lab, request->operands[0], &request->answer));
    spark_rollback(lab);
    return status;
}
