#include "apply/host_facts.h"

#include <math.h>

#include "backend/nfs/backend.h"
#include "base/date.h"
#include "policy/access.h"
#include "policy/node_state.h"
#include "remote/rpc.h"

#define COMMON_CHECKS "names uids keytab links qos gpus"

enum {
    PROBE_LIMIT_MS = 5000
};

static spark_status parse_fact(char *words, json_t *by_name, struct error *error)
{
    const char *name = strsep(&words, " ");

    if (!json_object_get(by_name, name))
        TRY(json_put(by_name, name, json_array(), error));

    json_t *fact = json_object();
    TRY(json_push(json_object_get(by_name, name), fact, error));
    while (!is_blank(words)) {
        char *value = after_prefix(words, "text=") ? TAKE(words) : strsep(&words, " ");
        const char *key = strsep(&value, "=");
        if (value)
            TRY(json_put(fact, key, json_text(value), error));
    }
    return SPARK_OK;
}

spark_status host_facts_read(struct host_facts *facts, const struct host_task *task,
                             struct error *error)
{
    json_decref(facts->by_name);
    facts->by_name = json_object();
    EACH (line, &task->reply.facts) {
        AUTO_FREE char *copy = strdup(*line);
        TRY(copy ? parse_fact(copy, facts->by_name, error) : fail_memory(error));
    }
    return SPARK_OK;
}

const json_t *fact_named(const struct host_facts *facts, const char *name)
{
    return json_array_get(json_object_get(facts->by_name, name), 0);
}

const json_t *fact_where(const struct host_facts *facts, const char *name, const char *key,
                         const char *value)
{
    EACH_FACT (fact, facts, name)
        if (streq(json_field(fact, key), value))
            return fact;
    return NULL;
}

double fact_number(const json_t *fact, const char *key)
{
    const char *text = json_field(fact, key);
    double number = 0;
    double scale = 1;
    bool in_fraction = false;

    /* strtod() would follow the locale of a program that uses the library. */
    for (const char *at = text; *at; at++) {
        if (*at == '.' && !in_fraction) {
            in_fraction = true;
        } else if (*at >= '0' && *at <= '9' && at - text < 24) {
            number = number * 10 + (*at - '0');
            scale *= in_fraction ? 10 : 1;
        } else {
            return -1;
        }
    }
    return *text ? number / scale : -1;
}

spark_status sample_users(spark_lab *lab, const struct bitset *users, integers *sample)
{
    size_t limit = (size_t)setting_number(lab->settings, "doctor.uid_sample");
    size_t count = bitset_count_common(users, users);
    size_t seen = 0;

    /* Evenly spread, and with the newest. */
    EACH_MEMBER (position, users)
        if (++seen * limit / count > sample->count)
            TRY(integers_add(sample, (int64_t)position, &lab->error));
    return SPARK_OK;
}

/* Appends a folder that the node's maps name on this server, if there is one. */
static void add_mountable(struct buffer *out, const spark_lab *lab, const struct model *model,
                          const struct node *node, const struct server *server)
{
    const char *prefix = lab_setting(lab, "lab.prefix");

    EACH_MEMBER (position, &node->users->users) {
        const struct user *user = &model->users.items[position];
        if (user->server == server && user_local_standing(user, &node->host) != LOCAL_CLASH) {
            buffer_printf(out, "%s/home/%s", prefix, user->login);
            return;
        }
    }
    EACH (export, &model->exports) {
        if (export->server == server &&
            node->users->exports[position_in(&model->exports, export)].mode != MODE_NONE) {
            buffer_printf(out, "%s/share/%s", prefix, export->name);
            return;
        }
    }
}

static void describe_node(spark_lab *lab, struct script *script, const struct model *model,
                          const struct node *node)
{
    AUTO_BUFFER(routes);

    EACH (server, &model->servers) {
        const char *target = node->targets[position_in(&model->servers, server)];
        if (!target)
            continue;
        buffer_printf(&routes, " %s=", target);
        if (node_is_served(node))
            add_mountable(&routes, lab, model, node, server);
    }
    script_include(script, "host/accounts.sh node/sudoers.sh health/node.sh");
    script_set_template(script, "mounts_program", "health/mounts.pl", NULL);
    script_set(script, "addresses", node->storage_address);
    script_set(script, "prefix", lab_setting(lab, "lab.prefix"));
    script_set_buffer(script, "routes", &routes);
}

static void describe_server(struct script *script, const struct server *server)
{
    AUTO_BUFFER(addresses);

    strings_join(&server->targets, " ", &addresses);
    script_include(script, "server/ganesha.sh health/server.sh");
    script_set_template(script, "exports_program", "health/exports.pl", NULL);
    script_set_buffer(script, "addresses", &addresses);
    script_set(script, "backend", server->backend);
    script_set(script, "exports_file", backend_of(server)->exports_file);
    script_set(script, "homes", server->homes);
}

static spark_status add_task(spark_lab *lab, const struct model *model, enum wanted_facts wanted,
                             const struct host_facts *facts, host_tasks *tasks)
{
    static const char *const parts[][2] = {
        [FACTS_FOR_CHECKS] = {COMMON_CHECKS " filesystem nfsd exports",
                              COMMON_CHECKS " admins gds routes automounter mounts"},
        [FACTS_FOR_METRICS] = {"link_counters", "nfs_counters link_counters routes"},
    };
    struct script *script;
    AUTO_INTEGERS(sample);
    AUTO_BUFFER(logins);

    TRY(host_tasks_add(lab, tasks, facts->host, "host/common.sh health/facts.sh health/links.sh",
                       &script));
    if (facts->node)
        describe_node(lab, script, model, facts->node);
    else
        describe_server(script, facts->server);
    TRY(sample_users(lab, facts->node ? &facts->node->users->users : &model->active, &sample));
    EACH (position, &sample)
        buffer_add_item(&logins, " ", model->users.items[*position].login);
    script_set_buffer(script, "logins", &logins);
    script_set(script, "patience", lab_setting(lab, "doctor.timeout"));
    script_set(script, "realm", lab_setting(lab, "kerberos.realm"));
    buffer_printf(&script->text, "print_facts %s\n", parts[wanted][facts->node != NULL]);
    return SPARK_OK;
}

/*
 * The script ran between two readings of this machine's clock, which bound the difference. `least`
 * is off by the time that the answer took to come, and `most` by the wait for the host's turn.
 */
static spark_status take_answer(spark_lab *lab, struct host_facts *facts, struct host_task *task,
                                int64_t asked_at)
{
    double limit = (double)setting_number(lab->settings, "doctor.max_skew") * 1000;
    AUTO(host_facts, said);

    TRY(host_facts_read(&said, task, &lab->error));

    double most = fact_number(fact_named(&said, "clock"), "began") * 1000 - (double)asked_at;
    double least =
        fact_number(fact_named(&said, "clock_end"), "ended") * 1000 - (double)task->finished_at;
    facts->skew_ms = (int64_t)fmax(-1e15, fmin(1e15, least > 0 ? least : fmin(most, 0)));
    facts->may_lag = least < -limit && (double)facts->skew_ms >= -limit;
    /* A second answer is only about the clock. */
    if (!facts->by_name) {
        facts->by_name = TAKE(said.by_name);
        facts->accounts = task->reply.accounts;
        task->reply.accounts = (strings){0};
    }
    return SPARK_OK;
}

/* Asked for nothing else, no host waits long for its turn. */
static spark_status ask_clocks_again(spark_lab *lab, struct lab_facts *list)
{
    AUTO_HOST_TASKS(tasks);
    struct script *script;

    EACH (facts, list) {
        if (!facts->may_lag)
            continue;
        TRY(host_tasks_add(lab, &tasks, facts->host, "host/common.sh health/facts.sh", &script));
        buffer_add(&script->text, "print_facts\n");
    }

    int64_t asked_at = date_now();
    TRY(tasks.count ? host_tasks_run(lab, NULL, &tasks) : SPARK_OK);
    EACH (task, &tasks)
        EACH (facts, list)
            if (facts->host == task->host && !task->failure)
                TRY(take_answer(lab, facts, task, asked_at));
    return SPARK_OK;
}

spark_status lab_facts_gather(spark_lab *lab, const struct model *model, const integers *node_ids,
                              enum wanted_facts wanted, struct lab_facts *list)
{
    AUTO_HOST_TASKS(tasks);

    EACH (server, &model->servers)
        TRY(vector_add(list, &lab->error, (struct host_facts){&server->host, .server = server}));
    EACH (node, &model->nodes)
        if (node_ids ? integers_contain(node_ids, node->host.id)
                     : !streq(node->state, "retired") && !streq(node->state, "reimaging"))
            TRY(vector_add(list, &lab->error, (struct host_facts){&node->host, .node = node}));
    EACH (facts, list)
        TRY(add_task(lab, model, wanted, facts, &tasks));

    int64_t asked_at = date_now();
    TRY(tasks.count ? host_tasks_run(lab, "asking the hosts", &tasks) : SPARK_OK);
    EACH (task, &tasks) {
        struct host_facts *facts = &list->items[position_in(&tasks, task)];
        if (!task->failure)
            TRY(take_answer(lab, facts, task, asked_at));
        else if (!(facts->failure = buffer_take(&task->detail)))
            return fail_memory(&lab->error);
    }
    return wanted == FACTS_FOR_CHECKS ? ask_clocks_again(lab, list) : SPARK_OK;
}

void host_facts_free(struct host_facts *facts)
{
    free(facts->failure);
    json_decref(facts->by_name);
    strings_free(&facts->accounts);
}

void lab_facts_free(struct lab_facts *list)
{
    EACH (facts, list)
        host_facts_free(facts);
    free(list->items);
}

bool nfs_answers(const struct server *server, struct error *error)
{
    const char *address = server->host.address;

    return rpc_nfs_null(address ? address : "127.0.0.1", PROBE_LIMIT_MS, error) == SPARK_OK;
}

bool nfs_answers_a_node(const struct lab_facts *list, const struct host_facts *server)
{
    EACH (facts, list) {
        const char *target = facts->node ? facts->node->targets[position_in(list, server)] : NULL;
        if (target && fact_number(fact_where(facts, "route", "target", target), "nfs") == 0)
            return true;
    }
    return false;
}
