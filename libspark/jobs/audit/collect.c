/* Gathers events from all hosts side by side, a page from each at a time. */
#include "jobs/audit/collect.h"

#include <inttypes.h>
#include <math.h>

#include "apply/clock.h"
#include "apply/execution.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "jobs/commands.h"
#include "plan/server.h"
#include "policy/hosts.h"
#include "remote/keys.h"
#include "store/journal.h"
#include "store/lock.h"
#include "store/lookup.h"
#include "store/open.h"

enum {
    /* What all hosts may send in one batch, and the bounds of one's share. */
    BATCH_BYTES = 8 << 20,
    LARGEST_PAGE = 4000 << 10, /* its answer then fits a buffer of 4 MiB */
    SMALLEST_PAGE = 16 << 10,
    /* A node on which a user has root could otherwise keep a collection going for ever. */
    NODE_BYTES = 32 << 20,
    BATCH_LIMIT = 2000,
};

struct collection {
    spark_lab *lab;
    struct model model;
    VECTOR(struct host_progress) hosts;
    struct buffer own_key; /* its fingerprint */
    /* Of the batch that is running, one of each for a host. */
    executions runs;
    VECTOR(struct page) pages;
};

static void end_batch(struct collection *collection)
{
    executions_free(&collection->runs);
    EACH (page, &collection->pages)
        for (size_t i = 0; i < LOG_COUNT; i++)
            free(page->logs[i].position);
    collection->pages.count = 0;
}

static void collection_free(struct collection *collection)
{
    EACH (progress, &collection->hosts)
        buffer_free(&progress->error);
    free(collection->hosts.items);
    end_batch(collection);
    free(collection->pages.items);
    buffer_free(&collection->own_key);
    model_free(&collection->model);
}

static spark_status add_page(struct collection *collection, const struct host *host, size_t room,
                             int64_t asked)
{
    const struct server *server = host->is_server ? (const struct server *)host : NULL;
    struct page *page = vector_push(&collection->pages);
    AUTO(cursor_row, cursor);

    if (!page)
        return fail_memory(&collection->lab->error);
    *page = (struct page){
        .asked = asked,
        .room = room,
        /* A machine with both roles reports its logins once, as a node. */
        .host = {.has_logins = !server || !server->also_node,
                 .has_mounts = server,
                 .ssh_user = host_login(host),
                 .own_key = buffer_text(&collection->own_key)},
        .has_ganesha = server && streq(server->backend, "ganesha"),
        .is_traced = server && tracer_is_wanted(&collection->model, server),
    };
    for (size_t i = 0; i < LOG_COUNT; i++) {
        TRY(db_cursor(collection->lab, host->id, log_names[i], &cursor));
        page->logs[i].covered = cursor.covered;
        if (cursor.position && !(page->logs[i].position = strdup(cursor.position)))
            return fail_memory(&collection->lab->error);
    }
    return SPARK_OK;
}

static spark_status take_answer(spark_lab *lab, const struct past_names *names,
                                const struct execution *run, struct host_progress *progress)
{
    const struct host *host = progress->host;
    const char *detail = buffer_text(&run->detail);

    TRY(events_commit(lab));
    progress->has_more = false;
    progress->failure = run->talk.is_over ? NULL : run->failure;
    buffer_truncate(&progress->error, 0);
    if (progress->failure) {
        buffer_add(&progress->error, detail);
        if (host->is_server)
            TRY(db_cursor_move(lab, host->id, "trace", NULL, 0, detail));
        return db_cursor_move(lab, host->id, "log", NULL, 0, detail);
    }
    TRY(page_store(lab, names, run->talk.plan.data, detail, progress));
    if (progress->has_more && !host->is_server && progress->bytes > NODE_BYTES) {
        progress->has_more = false;
        buffer_add_item(&progress->error, "; ", "there is more to collect");
    }
    return SPARK_OK;
}

static spark_status ask_hosts(void *data)
{
    struct collection *collection = data;

    return executions_run(collection->lab, "collecting", &collection->runs);
}

static spark_status collect_batch(struct collection *collection, size_t count)
{
    spark_lab *lab = collection->lab;
    size_t room = (size_t)fmax(SMALLEST_PAGE, fmin(LARGEST_PAGE, BATCH_BYTES / (double)count));
    int64_t asked = date_now();
    size_t next = 0;
    AUTO(past_names, names);

    EACH (progress, &collection->hosts) {
        if (!progress->has_more)
            continue;
        TRY(add_page(collection, progress->host, room, asked));
        progress->bytes += room;
    }
    EACH (progress, &collection->hosts)
        if (progress->has_more)
            TRY(executions_add(lab, &collection->runs, progress->host, plan_page,
                               &collection->pages.items[collection->runs.count], NULL));
    /* The hosts read while the last page goes to disk. If that fails, their answers are dropped. */
    TRY(events_commit_during(lab, ask_hosts, collection));
    /* Only now: an event may be about a user whom a command added while the hosts were asked. */
    TRY(past_names_load(lab, &names));
    EACH (progress, &collection->hosts)
        if (progress->has_more)
            TRY(take_answer(lab, &names, collection->runs.items[next++], progress));
    end_batch(collection);
    return SPARK_OK;
}

static spark_status give_results(struct collection *collection, char **json)
{
    spark_lab *lab = collection->lab;
    json_auto_t *list = json_array();
    AUTO_STRINGS(behind);
    AUTO_BUFFER(folded);

    EACH (progress, &collection->hosts) {
        bool is_behind = progress->error.length || progress->has_more;
        const char *result = is_behind ? "partial" : "collected";
        json_t *row = json_pack("{ss ss sI sI so}", "host", progress->host->name, "result",
                                progress->failure ? progress->failure : result, "events",
                                (json_int_t)progress->events, "gaps", (json_int_t)progress->gaps,
                                "detail", json_text(buffer_text(&progress->error)));
        TRY(json_push(list, row, &lab->error));
        if (is_behind)
            TRY(strings_add(&behind, progress->host->name, &lab->error));
    }
    TRY(json_give(list, json, &lab->error));
    if (!behind.count)
        return SPARK_OK;
    hostlist_fold(&behind, &folded);
    return lab_fail(lab, PARTLY_READ,
                    "not everything was collected from %s; until it is, that shows as a gap",
                    buffer_text(&folded));
}

static spark_status collect(spark_lab *lab, const char *hosts, char **json)
{
    CLEANUP(collection_free) struct collection collection = {.lab = lab};
    AUTO(events_head_row, head);
    AUTO_INTEGERS(ids);
    AUTO_BUFFER(key);
    AUTO_BUFFER(line);

    TRY(fleet_public_key(lab, &key));
    TRY(ssh_key_fingerprint(buffer_text(&key), &collection.own_key, &lab->error));
    TRY(db_events_enlarge_cache(lab));
    TRY(model_load_now(lab, &collection.model));
    TRY(hosts ? find_hosts(lab, hosts, &ids) : db_hosts_to_collect(lab, &ids));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&collection.model, *id);
        if (host)
            TRY(vector_add(&collection.hosts, &lab->error,
                           (struct host_progress){host, .has_more = true}));
    }
    for (int batch = 0; batch < BATCH_LIMIT; batch++) {
        size_t count = 0;
        EACH (progress, &collection.hosts)
            count += progress->has_more;
        if (!count)
            break;
        TRY(collect_batch(&collection, count));
    }
    TRY(events_commit(lab));
    TRY(prune_events(lab));
    if (setting_flag(lab->settings, "audit.syslog")) {
        TRY(db_events_head(lab, &head));
        buffer_printf(&line, "events {\"id\":%" PRId64 ",\"hash\":\"%s\"}", head.id, head.hash);
        syslog_line(buffer_text(&line));
    }
    return give_results(&collection, json);
}

spark_status cmd_audit_collect(spark_lab *lab, struct spark_request *request)
{
    AUTO_CLOSE int lock = -1;

    TRY(change_check_writable(lab));
    /* The time stamps events and prunes them. They wait on the hosts meanwhile. */
    TRY(clock_require(lab));
    /* Two collections would read from the same cursors. */
    TRY(lock_try(lab, "collect.lock", &lock));
    if (lock < 0) {
        lab_note(lab, "waiting for another collection to end");
        TRY(lock_take(lab, "collect.lock", true, &lock));
    }
    TRY(events_attach(lab, false));

    spark_status status = events_detach(lab, collect(lab, request->operands[0], &request->answer));
    spark_rollback(lab);
    return status;
}
