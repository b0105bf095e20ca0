#include "apply/survey.h"

#include <math.h>

#include "apply/host_task.h"
#include "backend/nfs/backend.h"
#include "base/date.h"
#include "policy/access.h"
#include "store/db.h"

#define COMMON_CHECKS "names uids keytab links qos gpus"

static spark_status parse_fact(char *words, json_t *fact, struct error *error)
{
    while (!is_blank(words)) {
        char *value = after_prefix(words, "text=") ? TAKE(words) : strsep(&words, " ");
        const char *key = strsep(&value, "=");
        if (value)
            TRY(json_put(fact, key, json_text(value), error));
    }
    return SPARK_OK;
}

spark_status facts_parse(const strings *lines, json_t **facts, struct error *error)
{
    if (!(*facts = json_object()))
        return fail_memory(error);
    EACH (line, lines) {
        AUTO_FREE char *copy = strdup(*line);
        char *words = copy;
        if (!copy)
            return fail_memory(error);
        const char *name = strsep(&words, " ");
        json_t *fact = json_object();
        if (!json_object_get(*facts, name))
            (void)json_object_set_new(*facts, name, json_array());
        TRY(json_push(json_object_get(*facts, name), fact, error));
        TRY(parse_fact(words, fact, error));
    }
    return SPARK_OK;
}

const json_t *fact_named(const struct survey *survey, const char *name)
{
    return json_array_get(json_object_get(survey->facts, name), 0);
}

const json_t *fact_where(const struct survey *survey, const char *name, const char *key,
                         const char *value)
{
    EACH_FACT (fact, survey, name)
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

spark_status survey_sample(spark_lab *lab, const struct bitset *users, integers *sample)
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

static spark_status set_logins(spark_lab *lab, struct script *script, const struct model *model,
                               const struct bitset *users)
{
    AUTO_INTEGERS(sample);
    AUTO_BUFFER(logins);

    TRY(survey_sample(lab, users, &sample));
    EACH (position, &sample)
        buffer_add_item(&logins, " ", model->users.items[*position].login);
    script_set_buffer(script, "logins", &logins);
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

static spark_status describe_node(spark_lab *lab, struct script *script, const struct model *model,
                                  const struct node *node, enum survey_kind kind)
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
    script_set(script, "prefix", script_setting(script, "lab.prefix"));
    script_set_buffer(script, "routes", &routes);
    TRY(set_logins(lab, script, model, &node->users->users));
    buffer_add(&script->text, kind == SURVEY_COUNTERS ? "survey nfs_counters link_counters routes\n"
                                                      : "survey " COMMON_CHECKS
                                                        " admins gds routes automounter mounts\n");
    return SPARK_OK;
}

static spark_status describe_server(spark_lab *lab, struct script *script,
                                    const struct model *model, const struct server *server,
                                    enum survey_kind kind)
{
    AUTO_STRINGS(targets);
    AUTO_BUFFER(addresses);

    TRY(db_strings(lab, &targets, "SELECT address FROM targets WHERE server_id = ? ORDER BY id",
                   server->host.id));
    strings_join(&targets, " ", &addresses);
    script_include(script, "server/ganesha.sh health/server.sh");
    script_set_template(script, "exports_program", "health/exports.pl", NULL);
    script_set_buffer(script, "addresses", &addresses);
    script_set(script, "backend", server->backend);
    script_set(script, "exports_file", backend_of(server)->exports_file);
    script_set(script, "homes", server->homes);
    TRY(set_logins(lab, script, model, &model->active));
    buffer_add(&script->text, kind == SURVEY_COUNTERS ? "survey link_counters\n"
                                                      : "survey " COMMON_CHECKS
                                                        " filesystem nfsd exports\n");
    return SPARK_OK;
}

static spark_status add_host(spark_lab *lab, const struct model *model, enum survey_kind kind,
                             struct survey wanted, surveys *list, host_tasks *visits)
{
    struct survey *survey = vector_push(list);
    struct script *script;

    if (!survey)
        return fail_memory(&lab->error);
    *survey = wanted;
    TRY(host_tasks_add(lab, visits, wanted.host, "", &script));
    if (!wanted.host->enrolled)
        return SPARK_OK;
    script_include(script, "host/common.sh health/survey.sh health/links.sh");
    script_set(script, "patience", lab_setting(lab, "doctor.timeout"));
    script_set(script, "realm", lab_setting(lab, "kerberos.realm"));
    return wanted.node ? describe_node(lab, script, model, wanted.node, kind)
                       : describe_server(lab, script, model, wanted.server, kind);
}

/*
 * The script ran between two readings of this machine's clock, which bound the difference. `least`
 * is off by the time that the answer took to come, and `most` by the wait for the host's turn.
 */
static void bound_skew(const spark_lab *lab, struct survey *survey, const json_t *facts,
                       int64_t asked_at, int64_t answered_at)
{
    double limit = (double)setting_number(lab->settings, "doctor.max_skew") * 1000;
    double most = fact_number(json_array_get(json_object_get(facts, "clock"), 0), "began") * 1000 -
                  (double)asked_at;
    double least =
        fact_number(json_array_get(json_object_get(facts, "clock_end"), 0), "ended") * 1000 -
        (double)answered_at;

    survey->skew_ms = (int64_t)fmax(-1e15, fmin(1e15, least > 0 ? least : fmin(most, 0)));
    survey->may_lag = least < -limit && (double)survey->skew_ms >= -limit;
}

static spark_status take_answer(spark_lab *lab, struct survey *survey, struct host_task *task,
                                int64_t asked_at)
{
    if (task->failure) {
        survey->failure = buffer_take(&task->detail);
        return survey->failure ? SPARK_OK : fail_memory(&lab->error);
    }
    TRY(facts_parse(&task->reply.facts, &survey->facts, &lab->error));
    survey->accounts = task->reply.accounts;
    task->reply.accounts = (strings){0};
    bound_skew(lab, survey, survey->facts, asked_at, task->finished_at);
    return SPARK_OK;
}

/* Asked for nothing else, no host waits long for its turn. */
static spark_status ask_doubtful_clocks(spark_lab *lab, surveys *list)
{
    AUTO_HOST_TASKS(visits);
    struct script *script;

    EACH (survey, list) {
        if (!survey->may_lag)
            continue;
        TRY(host_tasks_add(lab, &visits, survey->host, "host/common.sh health/survey.sh", &script));
        buffer_add(&script->text, "survey\n");
    }
    if (!visits.count)
        return SPARK_OK;

    int64_t asked_at = date_now();
    TRY(host_tasks_run(lab, NULL, &visits));
    EACH (visit, &visits) {
        json_auto_t *facts = NULL;
        TRY(facts_parse(&visit->reply.facts, &facts, &lab->error));
        EACH (survey, list)
            if (survey->host == visit->host && !visit->failure)
                bound_skew(lab, survey, facts, asked_at, visit->finished_at);
    }
    return SPARK_OK;
}

spark_status surveys_take(spark_lab *lab, const struct model *model, const integers *node_ids,
                          enum survey_kind kind, surveys *list)
{
    AUTO_HOST_TASKS(visits);

    EACH (server, &model->servers)
        TRY(add_host(lab, model, kind, (struct survey){.host = &server->host, .server = server},
                     list, &visits));
    EACH (node, &model->nodes)
        if (node_ids ? integers_contain(node_ids, node->host.id)
                     : !streq(node->state, "retired") && !streq(node->state, "reimaging"))
            TRY(add_host(lab, model, kind, (struct survey){.host = &node->host, .node = node}, list,
                         &visits));
    if (!list->count)
        return SPARK_OK;

    int64_t asked_at = date_now();
    TRY(host_tasks_run(lab, "asking the hosts", &visits));
    for (size_t i = 0; i < list->count; i++)
        TRY(take_answer(lab, &list->items[i], &visits.items[i], asked_at));
    return kind == SURVEY_CHECKS ? ask_doubtful_clocks(lab, list) : SPARK_OK;
}

void surveys_free(surveys *list)
{
    EACH (survey, list) {
        free(survey->failure);
        json_decref(survey->facts);
        strings_free(&survey->accounts);
    }
    free(list->items);
    *list = (surveys){0};
}
