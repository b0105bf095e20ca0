#include "jobs/recovery/compare.h"

#include <inttypes.h>

#include "apply/host_task.h"
#include "apply/model.h"
#include "base/quote.h"
#include "policy/access.h"
#include "store/counters.h"
#include "store/db.h"
#include "store/stale.h"

/* One host's answer, as templates/recovery/inquiry.sh gives it. */
struct answer {
    spark_lab *lab;
    struct inquiry *inquiry;
    const struct model *model;
    const struct host_task *task;
    strings groups;   /* GID:LOGIN,... */
    strings roots;    /* LOGIN */
    strings accounts; /* UID:LOGIN */
    strings homes;    /* UID:GID */
};

static void answer_free(struct answer *answer)
{
    strings_free(&answer->groups);
    strings_free(&answer->roots);
    strings_free(&answer->accounts);
    strings_free(&answer->homes);
}

void inquiry_free(struct inquiry *inquiry)
{
    strings_free(&inquiry->ahead);
    strings_free(&inquiry->silent);
    integers_free(&inquiry->rooted);
    integers_free(&inquiry->taken);
    json_decref(inquiry->differences);
}

static void raise_to(int64_t *number, int64_t other)
{
    if (other > *number && other <= UINT32_MAX)
        *number = other;
}

spark_status stamp_raise_to_records(spark_lab *lab, int64_t numbers[STAMP_SIZE])
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows, "SELECT generation, " HIGHEST_IDS " FROM lab"));
    while (rows_next(&rows))
        for (int i = 0; i < STAMP_SIZE; i++)
            if (rows_integer(&rows, i) > numbers[i])
                numbers[i] = rows_integer(&rows, i);
    return rows.status;
}

static spark_status read_list(struct answer *answer, const char *mark, strings *list)
{
    struct error *error = &answer->lab->error;

    for (const char *at = buffer_text(&answer->task->job.out); (at = strstr(at, mark));) {
        at += strlen(mark);
        size_t length = strcspn(at, "\n");
        TRY(strings_addf(list, error, "%.*s", (int)length, at));
        at += length;
    }
    strings_sort_unique(list);
    return SPARK_OK;
}

static spark_status read_members(const struct answer *answer, int64_t gid, strings *logins)
{
    EACH (line, &answer->groups) {
        char *rest;
        if (strtoll(*line, &rest, 10) == gid && *rest == ':')
            TRY(strings_split(logins, rest + 1, ",", &answer->lab->error));
    }
    strings_sort_unique(logins);
    return SPARK_OK;
}

static spark_status add_difference(const struct answer *answer, const char *what,
                                   const char *subject, const strings *people)
{
    struct error *error = &answer->lab->error;
    AUTO_BUFFER(raw);
    AUTO_BUFFER(detail);

    if (!people->count)
        return SPARK_OK;
    strings_join(people, ", ", &raw);
    buffer_printf(&detail, "%s%s: ", what, subject);
    quote_terminal(&detail, buffer_text(&raw));
    TRY(buffer_check(&raw, error));
    TRY(buffer_check(&detail, error));
    return json_push(answer->inquiry->differences,
                     json_pack("{ss so}", "host", answer->task->host->name, "detail",
                               json_text(buffer_text(&detail))),
                     error);
}

/* Those whom the records put in a group, and the host has not. */
static spark_status compare_group(const struct answer *answer, int64_t gid,
                                  const struct bitset *wanted, const char *what,
                                  const char *subject)
{
    AUTO_STRINGS(members);
    AUTO_STRINGS(gaining);

    TRY(read_members(answer, gid, &members));
    EACH_MEMBER (position, wanted) {
        const struct user *user = &answer->model->users.items[position];
        if (!strings_search(&members, user->login) &&
            user_local_standing(user, answer->task->host) != LOCAL_CLASH)
            TRY(strings_add(&gaining, user->login, &answer->lab->error));
    }
    return add_difference(answer, what, subject, &gaining);
}

static spark_status compare_homes(const struct answer *answer, const struct server *server)
{
    struct error *error = &answer->lab->error;
    AUTO_INTEGERS(open);
    AUTO_INTEGERS(locked);
    AUTO_STRINGS(reopened);
    AUTO_STRINGS(homeless);

    EACH (line, &answer->homes) {
        const char *group = after_prefix(*line, "0:");
        TRY(integers_add(group ? &locked : &open, strtoll(group ? group : *line, NULL, 10), error));
    }
    integers_sort_unique(&open);
    integers_sort_unique(&locked);
    EACH_MEMBER (position, &answer->model->active) {
        const struct user *user = &answer->model->users.items[position];
        if (user->server == server && !integers_search(&open, user->uid))
            TRY(strings_add(integers_search(&locked, user->uid) ? &reopened : &homeless,
                            user->login, error));
    }
    TRY(add_difference(answer, "would get their locked home back", "", &reopened));
    return add_difference(
        answer, "would get an empty home, as theirs was moved, archived or purged", "", &homeless);
}

static spark_status find_strangers(const struct answer *answer)
{
    struct error *error = &answer->lab->error;
    AUTO_INTEGERS(uids);
    AUTO_STRINGS(strangers);

    EACH (user, &answer->model->users)
        TRY(integers_add(&uids, user->uid, error));
    integers_sort_unique(&uids);
    EACH (line, &answer->accounts) {
        char *login;
        int64_t uid = strtoll(*line, &login, 10);
        if (*login == ':' && !integers_search(&uids, uid))
            TRY(strings_addf(&strangers, error, "%s (uid %" PRId64 ")", login + 1, uid));
    }
    return add_difference(answer, "are not in these records, and keep their files", "", &strangers);
}

static spark_status compare_server(const struct answer *answer, const struct server *server)
{
    TRY(compare_homes(answer, server));
    EACH (export, &answer->model->exports) {
        if (export->server != server)
            continue;
        TRY(compare_group(answer, export->reader_gid, &export->readers, "would get to read ",
                          export->name));
        TRY(compare_group(answer, export->writer_gid, &export->writers, "would get to write ",
                          export->name));
    }
    return find_strangers(answer);
}

static bool is_owner(const struct node *node, const char *login, bool with_root)
{
    EACH (owner, &node->owners)
        if (streq(owner->user->login, login) && (owner->sudo || !with_root))
            return true;
    return false;
}

static spark_status compare_node(const struct answer *answer, const struct node *node)
{
    struct inquiry *inquiry = answer->inquiry;
    struct error *error = &answer->lab->error;
    AUTO_STRINGS(members);
    AUTO_STRINGS(others);
    AUTO_STRINGS(roots);
    AUTO_STRINGS(promoted);

    TRY(compare_group(answer, answer->model->login_gid, &node->users->users, "would get to log in",
                      ""));
    TRY(read_members(answer, answer->model->login_gid, &members));
    EACH (login, &members)
        if (node->owners.count && !is_owner(node, *login, false))
            TRY(strings_add(&others, *login, error));
    EACH (login, &answer->roots)
        if (!is_owner(node, *login, true))
            TRY(strings_add(&roots, *login, error));
    EACH (owner, &node->owners)
        if (owner->sudo && !strings_search(&answer->roots, owner->user->login))
            TRY(strings_add(&promoted, owner->user->login, error));
    if (others.count)
        TRY(integers_add(&inquiry->taken, node->host.id, error));
    if (roots.count)
        TRY(integers_add(&inquiry->rooted, node->host.id, error));
    TRY(add_difference(answer, "would get root", "", &promoted));
    TRY(add_difference(answer, "would be put out, and lose their scratch", "", &others));
    return add_difference(answer, "have root, so the node is quarantined", "", &roots);
}

static spark_status take_silence(const struct answer *answer, const char *cause)
{
    const struct host *host = answer->task->host;

    lab_warn(answer->lab, "%s did not say which records it has seen: %s", host->name, cause);
    answer->inquiry->ids_unknown |= host->is_server;
    if (!host->is_server && ((const struct node *)host)->owners.count)
        TRY(integers_add(&answer->inquiry->taken, host->id, &answer->lab->error));
    return strings_add(&answer->inquiry->silent, host->name, &answer->lab->error);
}

/* A server with a fresh system has lost its stamp, but its homes still show which uids are used. */
static spark_status take_stampless(struct answer *answer)
{
    const struct host *host = answer->task->host;

    if (host->applied_generation <= 0)
        return SPARK_OK;
    if (host->is_server)
        TRY(read_list(answer, "sparklab-has:home ", &answer->homes));
    EACH (line, &answer->homes) {
        const char *group = after_prefix(*line, "0:");
        raise_to(&answer->inquiry->highest[STAMP_ID], strtoll(group ? group : *line, NULL, 10));
    }
    return take_silence(answer, "its stamp is gone");
}

static spark_status take_answer(struct answer *answer, const int64_t own[STAMP_SIZE])
{
    const struct host *host = answer->task->host;
    const char *stamp = reply_fact(&answer->task->reply, "stamp");
    const char *numbers = stamp ? after_prefix(stamp, answer->model->lab_id) : NULL;
    /* Only a server is believed about ids: a user may have root on a node. */
    size_t count = host->is_server ? STAMP_SIZE : 1;
    int64_t seen[STAMP_SIZE] = {0};
    bool is_ahead = false;

    if (answer->task->failure)
        return take_silence(answer, buffer_text(&answer->task->detail));
    if (!stamp)
        return take_stampless(answer);
    if (!numbers || *numbers != ' ' || !parse_reported_numbers(numbers + 1, seen, count))
        return take_silence(answer, "its stamp is not this lab's");
    /* Else it could push the generation to where no stamp is believed any more. */
    if (!host->is_server && seen[STAMP_GENERATION] > own[STAMP_GENERATION] + CREDIBLE_LEAD)
        return take_silence(answer, "its stamp cannot be true");
    for (size_t i = 0; i < count; i++) {
        is_ahead |= seen[i] > own[i];
        raise_to(&answer->inquiry->highest[i], seen[i]);
    }
    if (!is_ahead)
        return SPARK_OK;
    TRY(strings_add(&answer->inquiry->ahead, host->name, &answer->lab->error));
    TRY(read_list(answer, "sparklab-has:group ", &answer->groups));
    TRY(read_list(answer, "sparklab-has:root ", &answer->roots));
    TRY(read_list(answer, "sparklab-has:account ", &answer->accounts));
    TRY(read_list(answer, "sparklab-has:home ", &answer->homes));
    return host->is_server ? compare_server(answer, (const struct server *)host)
                           : compare_node(answer, (const struct node *)host);
}

static spark_status add_host(spark_lab *lab, host_tasks *list, const struct host *host,
                             const char *homes)
{
    struct script *script;

    if (!host->enrolled)
        return SPARK_OK;
    TRY(host_tasks_add(lab, list, host, "host/common.sh recovery/inquiry.sh", &script));
    script_set(script, "role", host->is_server ? "server" : "node");
    script_set(script, "homes", homes);
    buffer_add(&script->text, "inquire\n");
    return SPARK_OK;
}

spark_status inquire(spark_lab *lab, struct inquiry *inquiry)
{
    int64_t own[STAMP_SIZE] = {0};
    AUTO_MODEL(model);
    AUTO_HOST_TASKS(list);

    inquiry->differences = json_array();
    if (!inquiry->differences)
        return fail_memory(&lab->error);
    TRY(stamp_raise_to_records(lab, own));
    TRY(model_load_now(lab, &model));
    EACH (server, &model.servers)
        TRY(add_host(lab, &list, &server->host, server->homes));
    EACH (node, &model.nodes)
        TRY(add_host(lab, &list, &node->host, NULL));
    TRY(host_tasks_run(lab, "asking the hosts", &list));
    if (!list.count)
        lab_note(lab, "these records have no enrolled host, so none was asked what it has seen");
    EACH (task, &list) {
        CLEANUP(answer_free)
        struct answer answer = {.lab = lab, .inquiry = inquiry, .model = &model, .task = task};
        TRY(take_answer(&answer, own));
    }
    return SPARK_OK;
}
