#include "apply/desired.h"

#include "apply/exports.h"
#include "apply/model.h"
#include "apply/usage.h"
#include "plan/node.h"
#include "plan/server.h"
#include "store/attempts.sql.h"
#include "store/change.h"
#include "store/change.sql.h"
#include "store/commit.sql.h"
#include "store/counters.sql.h"
#include "apply/derive.h"

void desired_free(struct desired *desired)
{
    EACH (profile, &desired->profiles) {
        free(profile->key);
        script_free(&profile->script);
    }
    free(desired->profiles.items);
    free(desired->node_profiles);
    plan_input_free(&desired->input);
    script_free(&desired->node_code);
    integers_free(&desired->affected);
    model_free(&desired->model);
    memset(desired, 0, sizeof(*desired));
}

static spark_status find_profile(spark_lab *lab, struct desired *desired, const struct node *node)
{
    size_t *position = &desired->node_profiles[position_in(&desired->model.nodes, node)];
    AUTO_BUFFER(key);

    node_profile_key(&desired->model, node, &key);
    TRY(buffer_check(&key, &lab->error));
    /* An assigned node has users of its own, so there is none to find for it. */
    for (*position = node->owners.count ? desired->profiles.count : 0;
         *position < desired->profiles.count; ++*position)
        if (streq(desired->profiles.items[*position].key, buffer_text(&key)))
            return SPARK_OK;

    struct profile *profile = vector_push(&desired->profiles);
    if (!profile || !(profile->key = buffer_take(&key)))
        return fail_memory(&lab->error);
    profile->script = SCRIPT_FOR(lab);
    profile->script.has_quick_check = true;
    TRY(node_describe_profile(&profile->script, &desired->model, node));
    return digest_buffer(&profile->script.text, profile->digest, &lab->error);
}

static spark_status make_profiles(spark_lab *lab, struct desired *desired)
{
    TRY(plan_input_load(lab, &desired->model, &desired->input));
    desired->node_code = SCRIPT_FOR(lab);
    desired->node_code.has_quick_check = true;
    TRY(node_describe_code(&desired->node_code, &desired->input));
    desired->node_profiles = calloc(desired->model.nodes.count + 1, sizeof(size_t));
    if (!desired->node_profiles)
        return fail_memory(&lab->error);
    EACH (node, &desired->model.nodes)
        if (node->host.enrolled)
            TRY(find_profile(lab, desired, node));
    return SPARK_OK;
}

static const struct profile *profile_of(const struct desired *desired, const struct node *node)
{
    return &desired->profiles
                .items[desired->node_profiles[position_in(&desired->model.nodes, node)]];
}

spark_status desired_describe_server(spark_lab *lab, const struct desired *desired,
                                     const struct server *server, struct script *script)
{
    AUTO_SHARES(list);

    TRY(shares_with_ids(lab, &desired->model, server, &list));
    return server_describe(script, &desired->model, &desired->input, server, &list);
}

spark_status desired_describe_node(const struct desired *desired, const struct node *node,
                                   struct script *script)
{
    script->has_quick_check = true;
    script_add(script, &desired->node_code);
    script_add(script, &profile_of(desired, node)->script);
    script_set_number(script, "handover", node->handover);
    script_set(script, "wanted_digest", node->host.wanted_digest);
    return node_describe_own(script, &desired->model, &desired->input, node);
}

/* The host is pending from the generation that this transaction will have. */
static spark_status compare(spark_lab *lab, struct desired *desired, struct host *host,
                            const struct buffer *description, bool is_due)
{
    strings *texts = &desired->model.texts;
    char digest[DIGEST_TEXT_SIZE];

    TRY(digest_buffer(description, digest, &lab->error));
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
    char code_digest[DIGEST_TEXT_SIZE];
    AUTO_INTEGERS(changing_hands);

    TRY(digest_buffer(&desired->node_code.text, code_digest, &lab->error));
    TRY(db_nodes_changing_hands(lab, &changing_hands));
    EACH (server, &desired->model.servers) {
        AUTO_SCRIPT(script, lab);
        TRY(desired_describe_server(lab, desired, server, &script));
        TRY(compare(lab, desired, &server->host, &script.text, false));
    }
    EACH (node, &desired->model.nodes) {
        AUTO_SCRIPT(script, lab);
        if (!node->host.enrolled)
            continue;
        buffer_add(&script.text, code_digest);
        buffer_add(&script.text, profile_of(desired, node)->digest);
        TRY(node_describe_own(&script, &desired->model, &desired->input, node));
        TRY(compare(lab, desired, &node->host, &script.text,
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

static spark_status read_stamp(spark_lab *lab, struct desired *desired)
{
    TRY(stamp_of_records(lab, &desired->stamp));
    desired->model.generation = desired->stamp.numbers[STAMP_GENERATION];
    return SPARK_OK;
}

spark_status desired_update(spark_lab *lab, struct desired *desired)
{
    desired_free(desired);
    TRY(derive_states(lab));
    TRY(derive_places(lab));
    TRY(model_load(lab, lab->now, &desired->model));
    TRY(make_profiles(lab, desired));
    TRY(limits_load(lab, &desired->model, &desired->input.limits));
    TRY(compare_hosts(lab, desired));
    if (!lab->asked.no_apply)
        TRY(db_attempts_note(lab));
    if (desired->affected.count || journal_is_behind(lab))
        TRY(db_lab_next_generation(lab));
    return read_stamp(lab, desired);
}

spark_status desired_recall(spark_lab *lab, int64_t time, struct desired *desired)
{
    TRY(model_load(lab, time, &desired->model));
    TRY(make_profiles(lab, desired));
    return read_stamp(lab, desired);
}
