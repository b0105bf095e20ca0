#include "apply/removed.h"

#include "apply/batch.h"
#include "apply/commands.h"
#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "store/states.sql.h"
#include "store/change.h"
#include "store/common.h"

/* A host is cleaned by the records of the moment before its removal. */
struct removal {
    struct desired desired;
    struct round round;
};

typedef VECTOR(struct removal) removals;

static void removals_free(removals *list)
{
    EACH (removal, list) {
        round_free(&removal->round);
        desired_free(&removal->desired);
    }
    free(list->items);
}

static spark_status take_cleaning(spark_lab *lab, struct effects *effects, struct visit *visit)
{
    const struct host *host = visit->host;
    AUTO_BUFFER(label);

    TRY(db_text(lab, &label, "SELECT label FROM leaving_hosts WHERE id = ?", host->id));
    if (!visit->failure && visit->reply.ahead.count) {
        visit->failure = "refused";
        buffer_add(&visit->detail, "it has seen newer records than these");
    }
    TRY(record_seen_addresses(lab, visit));
    if (visit->failure)
        TRY(db_run(lab, "UPDATE hosts SET trouble = ? WHERE id = ?", buffer_text(&visit->detail),
                   host->id));
    else
        TRY(db_run(lab, "UPDATE hosts SET cleaned_at = now(), trouble = NULL WHERE id = ?",
                   host->id));
    if (visit->failure)
        buffer_printf(
            &visit->detail,
            "; it still has sparklab's files: apply or remove it again once it answers, or give it up with `sparklab %s forget`",
            host->is_server ? "server" : "node");
    return report_host(lab, effects, label.length ? buffer_text(&label) : host->name,
                       host->is_server, visit->failure, buffer_text(&visit->detail), &visit->reply);
}

static spark_status start_cleaning(struct removal *removal, int64_t time, const integers *ids)
{
    spark_lab *lab = removal->round.lab;
    AUTO_INTEGERS(removed);

    removal->round.desired = &removal->desired;
    TRY(db_integers(lab, &removed, "SELECT id FROM hosts WHERE removed_at = ?", time));
    TRY(desired_recall(lab, time - 1, &removal->desired));
    EACH (id, &removed)
        if (integers_contain(ids, *id))
            TRY(round_add(&removal->round, *id));
    return round_start(&removal->round);
}

/* All side by side, so that those which are off cost one timeout between them. */
static spark_status clean(spark_lab *lab, struct effects *effects, const integers *ids)
{
    CLEANUP(removals_free) removals list = {0};
    AUTO_FLEET(fleet);
    AUTO_INTEGERS(times);

    EACH (id, ids)
        TRY(db_integers(lab, &times, "SELECT removed_at FROM hosts WHERE id = ?", *id));
    integers_sort_unique(&times);
    for (size_t i = 0; i < times.count; i++) {
        struct removal *removal = vector_push(&list);
        if (!removal)
            return fail_memory(&lab->error);
        removal->round = (struct round){.lab = lab,
                                        .action = "undo",
                                        .checks_everything = effects->checks_all_hosts,
                                        .fleet = &fleet};
    }
    EACH (removal, &list)
        TRY(start_cleaning(removal, times.items[position_in(&list, removal)], ids));
    EACH (removal, &list) {
        TRY(round_wait(&removal->round, 0));
        EACH (visit, &removal->round.visits)
            TRY(take_cleaning(lab, effects, visit));
    }
    return SPARK_OK;
}

spark_status clean_removed_hosts(spark_lab *lab, struct effects *effects)
{
    AUTO(rows, rows);
    AUTO_INTEGERS(ids);
    AUTO_DESIRED(desired);
    bool addresses_pass;

    TRY(db_query(lab, &rows,
                 "SELECT id, ? OR trouble IS NULL FROM leaving_hosts WHERE needs_cleaning",
                 effects->checks_all_hosts));
    while (rows_next(&rows))
        if (rows_integer(&rows, 1) ||
            integers_contain(&effects->hosts_to_clean, rows_integer(&rows, 0)))
            TRY(integers_add(&ids, rows_integer(&rows, 0), &lab->error));
    TRY(rows.status);
    if (!ids.count)
        return SPARK_OK;
    TRY(clean(lab, effects, &ids));
    TRY(db_addresses_are_passing(lab, &addresses_pass));
    if (!addresses_pass)
        return SPARK_OK;
    TRY(commit_step(lab, &desired));
    return converge(lab, effects, &desired, &desired.affected);
}

#define REMOVED_NAMESAKES "FROM hosts WHERE kind = ?1 AND name = ?2 AND removed_at IS NOT NULL"
#define TO_FORGET                                                                                  \
    REMOVED_NAMESAKES " AND enrolled_at"                                                           \
                      " AND (cleaned_at IS NULL OR id IN (SELECT host_id FROM host_addresses))"

/* A host in the lab that has taken the name over is left alone. */
static spark_status forget(spark_lab *lab, const char *kind, const char *action, const char *name)
{
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('%s is still in the lab; run `sparklab %s remove %s` first', ?2, ?1, ?2)"
        " FROM hosts WHERE kind = ?1 AND name = ?2 AND removed_at IS NULL"
        " AND NOT EXISTS (SELECT 1 " TO_FORGET ")"
        " UNION ALL SELECT format('there is no %s %s', ?1, ?2)"
        " WHERE NOT EXISTS (SELECT 1 FROM hosts WHERE kind = ?1 AND name = ?2)",
        kind, name));
    TRY(db_record(
        lab, action,
        "SELECT name, 'gone for good' || iif(cleaned_at, '', ', and never cleaned') " TO_FORGET,
        kind, name));
    TRY(db_run(lab, "DELETE FROM host_addresses WHERE host_id IN (SELECT id " REMOVED_NAMESAKES ")",
               kind, name));
    return db_run(lab,
                  "UPDATE hosts SET cleaned_at = now() WHERE cleaned_at IS NULL"
                  " AND id IN (SELECT id " REMOVED_NAMESAKES ")",
                  kind, name);
}

spark_status cmd_node_forget(spark_lab *lab, struct spark_request *request)
{
    AUTO_STRINGS(names);

    TRY(hostlist_expand(request->operands[0], &names, &lab->error));
    EACH (name, &names)
        TRY(forget(lab, "node", "node.forget", *name));
    return SPARK_OK;
}

spark_status cmd_server_forget(spark_lab *lab, struct spark_request *request)
{
    return forget(lab, "server", "server.forget", request->operands[0]);
}
