#include "apply/desired.h"

#include "apply/derive.h"
#include "apply/exports.h"
#include "apply/model.h"
#include "apply/usage.h"
#include "backend/fs/filesystem.h"
#include "store/change.h"
#include "store/change.sql.h"
#include "store/commit.sql.h"
#include "store/counters.sql.h"
#include "store/quotas.h"

void desired_free(struct desired *desired)
{
    wanted_nodes_free(&desired->nodes);
    plan_input_free(&desired->input);
    integers_free(&desired->affected);
    model_free(&desired->model);
    memset(desired, 0, sizeof(*desired));
}

spark_status desired_load(spark_lab *lab, int64_t time, struct desired *desired)
{
    TRY(stamp_of_records(lab, &desired->stamp));
    TRY(model_load_for_hosts(lab, time, &desired->model));
    TRY(plan_input_load(lab, &desired->model, &desired->input));
    return wanted_nodes_make(&desired->nodes, &desired->model, &desired->input, WANTED_FOR(lab));
}

spark_status desired_server(spark_lab *lab, const struct desired *desired,
                            const struct server *server, struct wanted_server *wanted)
{
    AUTO_SHARES(list);

    TRY(shares_with_ids(lab, &desired->model, server, &list));
    wanted->state = WANTED_FOR(lab);
    return wanted_server_make(wanted, &desired->model, &desired->input, server, &list);
}

/* The host is pending from the generation that this transaction will have. */
static spark_status compare(spark_lab *lab, struct desired *desired, struct host *host,
                            const char *digest, bool is_due)
{
    strings *texts = &desired->model.texts;

    if (streq(digest, host->wanted_digest) && !is_due)
        return SPARK_OK;
    TRY(strings_add(texts, digest, &lab->error));
    host->wanted_digest = texts->items[texts->count - 1];
    host->wanted_generation = desired->model.generation + 1;
    TRY(db_host_set_wanted(lab, host->id, digest, host->wanted_generation));
    return integers_add(&desired->affected, host->id, &lab->error);
}

static spark_status compare_hosts(spark_lab *lab, struct desired *desired)
{
    AUTO_INTEGERS(changing_hands);

    TRY(db_nodes_changing_hands(lab, &changing_hands));
    EACH (server, &desired->model.servers) {
        AUTO(wanted_server, wanted);
        TRY(desired_server(lab, desired, server, &wanted));
        TRY(compare(lab, desired, &server->host, wanted.state.digest, false));
    }
    EACH (node, &desired->model.nodes) {
        AUTO(wanted_node, wanted);
        if (!node->host.enrolled)
            continue;
        TRY(wanted_node_make(&wanted, &desired->nodes, node));
        TRY(compare(lab, desired, &node->host, wanted.state.digest,
                    integers_contain(&changing_hands, node->host.id)));
    }
    return SPARK_OK;
}

spark_status stamp_of_records(spark_lab *lab, struct stamp *stamp)
{
    AUTO(stamp_row, row);

    TRY(db_lab_stamp(lab, &row));
    *stamp = (struct stamp){{row.generation, row.unix_id, row.project_id, row.ganesha_id}};
    return SPARK_OK;
}

spark_status stamp_raise_records(spark_lab *lab, const struct stamp *stamp)
{
    const int64_t *seen = stamp->numbers;

    TRY(db_lab_raise_generation(lab, seen[STAMP_GENERATION]));
    return db_counters_raise(lab, seen[STAMP_ID], seen[STAMP_PROJECT], seen[STAMP_GANESHA]);
}

static bool has_quotas(const struct model *model)
{
    EACH (server, &model->servers)
        if (keeps_quotas(server))
            return true;
    return false;
}

spark_status desired_update(spark_lab *lab, struct desired *desired)
{
    desired_free(desired);
    TRY(derive_states(lab));
    TRY(derive_places(lab));
    TRY(desired_load(lab, lab->now, desired));
    if (has_quotas(&desired->model)) {
        TRY(limits_load(lab, &desired->model, &desired->input.limits));
        TRY(hand_in_limits_load(lab, &desired->input.hand_ins));
    }
    TRY(compare_hosts(lab, desired));
    if (desired->affected.count || journal_is_behind(lab))
        TRY(db_lab_next_generation(lab));
    TRY(stamp_of_records(lab, &desired->stamp));
    desired->model.generation = desired->stamp.numbers[STAMP_GENERATION];
    return SPARK_OK;
}
