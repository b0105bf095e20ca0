/* Who is on which node right now, and which are free. executor/use.pl takes the samples. */
#include "apply/model.h"
#include "apply/standby.h"
#include "base/date.h"
#include "base/text.h"
#include "policy/node_state.h"
#include "report/commands.h"
#include "store/lookup.h"

enum {
    /* A refresh waits no longer for a node that has been heard from before. */
    REFRESH_MS = 3000,
    BUSY_PERCENT = 5,
    OWN_FIELDS = 7,
    MOST_PEOPLE = 1000,
    USUAL_COUNT = 5,
};

struct watched {
    const struct node *node;
    struct execution execution;
    bool is_asked;
    json_t *row;    /* the last, or NULL */
    json_t *sample; /* of the run in progress */
};

struct watch {
    struct model model;
    struct fleet fleet;
    VECTOR(struct watched) nodes;
    struct buffer hosts; /* as they were named */
    bool stays;
};

static void watch_free(struct watch *watch)
{
    fleet_close(&watch->fleet);
    EACH (watched, &watch->nodes) {
        execution_free(&watched->execution);
        json_decref(watched->row);
        json_decref(watched->sample);
    }
    free(watch->nodes.items);
    model_free(&watch->model);
    buffer_free(&watch->hosts);
}

static void watch_end(void *watch)
{
    watch_free(watch);
    free(watch);
}

static json_t *number_at(const fields *answer, size_t index)
{
    int64_t number = answer ? reported_number(field_at(answer, index)) : -1;

    return number < 0 ? json_null() : json_integer(number);
}

static bool uses_gpu(const json_t *row)
{
    EACH_JSON (user, json_object_get(row, "users"))
        if (json_integer_value(json_object_get(user, "gpu_bytes")))
            return true;
    return json_integer_value(json_object_get(row, "gpu_percent")) >= BUSY_PERCENT;
}

/* The answer is NULL for a node that gave none. NULL if memory has run out. */
static json_t *row_of(const struct node *node, const fields *answer, const char *state,
                      const char *detail)
{
    json_t *users = json_array();

    for (size_t i = OWN_FIELDS; answer && i + 2 < answer->count && i < (size_t)3 * MOST_PEOPLE;
         i += 3)
        (void)json_array_append_new(
            users, json_pack("{so so so}", "login", json_text(field_at(answer, i)), "gpu_bytes",
                             number_at(answer, i + 1), "rss_bytes", number_at(answer, i + 2)));

    json_t *row = json_pack("{ss ss so so so so so so so so}", "node", node->host.name, "state",
                            json_array_size(users) ? "busy" : state, "users", users, "total_bytes",
                            number_at(answer, 0), "available_bytes", number_at(answer, 1),
                            "gpu_percent", number_at(answer, 2), "read_bytes_per_second",
                            number_at(answer, 3), "written_bytes_per_second", number_at(answer, 4),
                            "idle_seconds", number_at(answer, 5), "detail", json_text(detail));
    if (json_integer_value(json_object_get(row, "gpu_percent")) >= BUSY_PERCENT &&
        json_object_update_new(row, json_pack("{ss si}", "state", "busy", "idle_seconds", 0)) !=
            0) {
        json_decref(row);
        return NULL;
    }
    return row;
}

static void plan_sample(struct plan *plan, void *data)
{
    struct watched *watched = data;

    (void)plan_group(plan, "use", NULL);

    const fields *answer = plan_fact(plan, "see who is there", 0, "use_sample", WORDS(NULL));
    if (!answer)
        return;
    json_decref(watched->sample);
    watched->sample = row_of(watched->node, answer, "idle", field_at(answer, OWN_FIELDS - 1));
    PLAN_TRY(plan, watched->sample ? SPARK_OK : fail_memory(plan->error));
}

static spark_status ask(struct watch *watch, struct watched *watched)
{
    struct execution *execution = &watched->execution;

    execution_free(execution);
    execution_init(execution, watch->fleet.lab, &watched->node->host, plan_sample, watched);
    fleet_address_job(&watch->fleet, execution->host, &execution->job);
    /* With more nodes than connections, those that stay would keep the rest out. */
    if (watch->stays &&
        (int64_t)watch->nodes.count <= setting_number(watch->fleet.lab->settings, "ssh.parallel"))
        execution->stays_in = &watch->fleet;
    watched->is_asked = true;
    return standby_take_or_start(&watch->fleet, execution);
}

static spark_status set_row(struct watched *watched, json_t *row, struct error *error)
{
    json_decref(watched->row);
    watched->row = row;
    return row ? SPARK_OK : fail_memory(error);
}

/* A kernel that is still running takes or refuses a connection, though no program gets a turn. */
static spark_status take_answer(struct watched *watched, struct error *error)
{
    const struct execution *execution = &watched->execution;
    const char *detail = buffer_text(&execution->detail);
    bool is_on = *execution->job.peer_address || strstr(detail, "refused");

    watched->is_asked = false;
    return set_row(watched,
                   watched->sample ? TAKE(watched->sample)
                                   : row_of(watched->node, NULL, is_on ? "frozen" : "off", detail),
                   error);
}

static bool was_up(const struct watched *watched)
{
    return is_one_of(json_field(watched->row, "state"), "idle|busy");
}

/* Gives how long to wait for more: 0 for as long as it takes, and -1 not at all. */
static spark_status take_answers(struct watch *watch, int64_t deadline, int64_t *wait_ms)
{
    int64_t left = deadline - monotonic_ms();

    *wait_ms = -1;
    EACH (watched, &watch->nodes) {
        if (watched->is_asked && watched->execution.is_over)
            TRY(take_answer(watched, &watch->fleet.lab->error));
        if (watched->is_asked && !watched->row)
            *wait_ms = 0;
        else if (watched->is_asked && *wait_ms && left > 0 && was_up(watched))
            *wait_ms = left;
    }
    return SPARK_OK;
}

static spark_status refresh(struct watch *watch, json_t *rows)
{
    spark_lab *lab = watch->fleet.lab;
    int64_t deadline = monotonic_ms() + REFRESH_MS;
    int64_t wait_ms;

    EACH (watched, &watch->nodes)
        TRY(watched->is_asked ? SPARK_OK : ask(watch, watched));
    TRY(take_answers(watch, deadline, &wait_ms));
    /* One turn at least, so that those which were down get on. */
    for (bool is_first = true; is_first || wait_ms >= 0; is_first = false) {
        struct remote_job *job;
        TRY(remote_pool_next_within(watch->fleet.pool, wait_ms < 0 ? REFRESH_MS : wait_ms, &job,
                                    &lab->error));
        TRY(job ? execution_go_on(job->data, watch->fleet.pool) : SPARK_OK);
        TRY(take_answers(watch, deadline, &wait_ms));
    }
    EACH (watched, &watch->nodes) {
        if (watched->is_asked && was_up(watched))
            TRY(set_row(watched, row_of(watched->node, NULL, "frozen", "it has stopped answering"),
                        &lab->error));
        TRY(json_push(rows, json_incref(watched->row), &lab->error));
    }
    return SPARK_OK;
}

static spark_status watch_begin(spark_lab *lab, const char *hosts, struct watch *watch)
{
    AUTO_INTEGERS(ids);

    buffer_add(&watch->hosts, hosts ? hosts : "");
    TRY(hosts ? find_nodes(lab, hosts, &ids) : SPARK_OK);
    TRY(model_load_nodes(lab, &watch->model));
    EACH (node, &watch->model.nodes)
        if (node->host.enrolled && (!hosts || integers_contain(&ids, node->host.id)))
            TRY(vector_add(&watch->nodes, &lab->error, (struct watched){.node = node}));
    return fleet_open(lab, &watch->fleet);
}

static void forget_watch(spark_lab *lab)
{
    if (lab->watch.data)
        watch_end(TAKE(lab->watch.data));
}

spark_status cmd_top(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    struct watch *watch = lab->watch.data;
    json_auto_t *rows = json_array();
    spark_status status = SPARK_OK;

    if (!watch || !streq(buffer_text(&watch->hosts), hosts ? hosts : "")) {
        forget_watch(lab);
        watch = calloc(1, sizeof(*watch));
        if (!watch)
            return fail_memory(&lab->error);
        lab->watch.data = watch;
        lab->watch.end = watch_end;
        status = watch_begin(lab, hosts, watch);
    }
    watch->stays = option_flag(request->options, "watch");
    if (status == SPARK_OK)
        status = refresh(watch, rows);
    if (status != SPARK_OK || !watch->stays)
        forget_watch(lab);
    return status == SPARK_OK ? json_give(rows, &request->answer, &lab->error) : status;
}

static spark_status choose_nodes(spark_lab *lab, const spark_option *options, struct watch *watch)
{
    const struct model *model = &watch->model;
    const char *pool_name = option_text(options, "pool");
    const char *login = option_text(options, "user");
    int64_t pool_id = 0;
    int64_t user_id = 0;

    TRY(pool_name ? find_pool(lab, pool_name, &pool_id) : SPARK_OK);
    TRY(login ? find_user(lab, login, &user_id) : SPARK_OK);
    TRY(model_load_now(lab, &watch->model));

    const struct user *user = model_find(&model->users, user_id);
    const struct pool *pool = model_find(&model->pools, pool_id);
    EACH (node, &model->nodes) {
        bool may_use = login ? user && node_is_served(node) && !node->in_maintenance &&
                                   bitset_has(&node->users->users, position_in(&model->users, user))
                             : node_takes_jobs(node) && !node->in_maintenance;
        if (node->host.enrolled && may_use && (!pool || node_is_in_pool(model, node, pool)))
            TRY(vector_add(&watch->nodes, &lab->error, (struct watched){.node = node}));
    }
    return fleet_open(lab, &watch->fleet);
}

static bool is_better(const json_t *row, const json_t *other)
{
    size_t people = json_array_size(json_object_get(row, "users"));
    size_t other_people = json_array_size(json_object_get(other, "users"));

    return people != other_people
               ? people < other_people
               : json_integer_value(json_object_get(row, "available_bytes")) >
                     json_integer_value(json_object_get(other, "available_bytes"));
}

spark_status cmd_node_free(spark_lab *lab, struct spark_request *request)
{
    const char *asked = option_text(request->options, "count");
    AUTO(watch, watch);
    json_auto_t *rows = json_array();
    json_auto_t *best = json_array();
    int64_t count = USUAL_COUNT;

    TRY(asked ? parse_number("count", asked, 1, 100000, &count, &lab->error) : SPARK_OK);
    TRY(choose_nodes(lab, request->options, &watch));
    TRY(refresh(&watch, rows));
    EACH_JSON (row, rows) {
        size_t place = 0;
        if (*json_field(row, "detail") || uses_gpu(row))
            continue;
        while (place < json_array_size(best) && !is_better(row, json_array_get(best, place)))
            place++;
        if (json_array_insert(best, place, row) != 0)
            return fail_memory(&lab->error);
        (void)json_array_remove(best, (size_t)count);
    }
    TRY(json_give(best, &request->answer, &lab->error));
    if (json_array_size(best) >= (asked ? (size_t)count : 1))
        return SPARK_OK;
    return lab_fail(lab, NO_ROOM, "%zu of %zu nodes are free; `sparklab top` shows who is on them",
                    json_array_size(best), json_array_size(rows));
}
