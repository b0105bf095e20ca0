#include "policy/restore.h"

#include <inttypes.h>

#include "base/quote.h"
#include "policy/access.h"

enum {
    /* By how many generations a node may be ahead. */
    CREDIBLE_LEAD = 1000000
};

size_t stamp_length(const struct host *host)
{
    return host->is_server ? STAMP_SIZE : 1;
}

bool stamp_is_credible(const struct host *host, const struct stamp *seen, const struct stamp *own)
{
    return host->is_server ||
           seen->numbers[STAMP_GENERATION] <= own->numbers[STAMP_GENERATION] + CREDIBLE_LEAD;
}

bool stamp_is_ahead(const struct stamp *seen, const struct stamp *own)
{
    for (size_t i = 0; i < STAMP_SIZE; i++)
        if (seen->numbers[i] > own->numbers[i])
            return true;
    return false;
}

void stamp_raise(struct stamp *highest, const struct stamp *seen)
{
    for (size_t i = 0; i < STAMP_SIZE; i++)
        if (seen->numbers[i] > highest->numbers[i] && seen->numbers[i] <= UINT32_MAX)
            highest->numbers[i] = seen->numbers[i];
}

void host_access_free(struct host_access *access)
{
    strings_free(&access->groups);
    strings_free(&access->roots);
    strings_free(&access->accounts);
    strings_free(&access->homes);
}

int64_t home_uid(const char *home)
{
    const char *group = after_prefix(home, "0:");

    return strtoll(group ? group : home, NULL, 10);
}

void differences_free(struct differences *differences)
{
    json_decref(differences->list);
    strings_free(&differences->rooted);
    integers_free(&differences->taken);
}

struct comparison {
    struct differences *differences;
    const struct model *model;
    const struct host *host;
    const struct host_access *access;
    struct error *error;
};

static spark_status read_members(const struct comparison *with, int64_t gid, strings *logins)
{
    EACH (line, &with->access->groups) {
        char *rest;
        if (strtoll(*line, &rest, 10) == gid && *rest == ':')
            TRY(strings_split(logins, rest + 1, ",", with->error));
    }
    strings_sort_unique(logins);
    return SPARK_OK;
}

static spark_status add_difference(const struct comparison *with, const char *what,
                                   const char *subject, const strings *people)
{
    struct error *error = with->error;
    AUTO_BUFFER(raw);
    AUTO_BUFFER(detail);

    if (!people->count)
        return SPARK_OK;
    strings_join(people, ", ", &raw);
    buffer_printf(&detail, "%s%s: ", what, subject);
    quote_terminal(&detail, buffer_text(&raw));
    TRY(buffer_check(&raw, error));
    TRY(buffer_check(&detail, error));
    return json_push(
        with->differences->list,
        json_pack("{ss so}", "host", with->host->name, "detail", json_text(buffer_text(&detail))),
        error);
}

/* Those whom the records put in a group, and the host has not. */
static spark_status compare_group(const struct comparison *with, int64_t gid,
                                  const struct bitset *wanted, const char *what,
                                  const char *subject)
{
    AUTO_STRINGS(members);
    AUTO_STRINGS(gaining);

    TRY(read_members(with, gid, &members));
    EACH_MEMBER (position, wanted) {
        const struct user *user = &with->model->users.items[position];
        if (!strings_search(&members, user->login) &&
            user_local_standing(user, with->host) != LOCAL_CLASH)
            TRY(strings_add(&gaining, user->login, with->error));
    }
    return add_difference(with, what, subject, &gaining);
}

static spark_status compare_homes(const struct comparison *with, const struct server *server)
{
    struct error *error = with->error;
    AUTO_INTEGERS(open);
    AUTO_INTEGERS(locked);
    AUTO_STRINGS(reopened);
    AUTO_STRINGS(homeless);

    EACH (home, &with->access->homes)
        TRY(integers_add(after_prefix(*home, "0:") ? &locked : &open, home_uid(*home), error));
    integers_sort_unique(&open);
    integers_sort_unique(&locked);
    EACH_MEMBER (position, &with->model->active) {
        const struct user *user = &with->model->users.items[position];
        if (user->server == server && !integers_search(&open, user->uid))
            TRY(strings_add(integers_search(&locked, user->uid) ? &reopened : &homeless,
                            user->login, error));
    }
    TRY(add_difference(with, "would get their locked home back", "", &reopened));
    return add_difference(with, "would get an empty home, as theirs was moved, archived or purged",
                          "", &homeless);
}

static spark_status find_strangers(const struct comparison *with)
{
    struct error *error = with->error;
    AUTO_INTEGERS(uids);
    AUTO_STRINGS(strangers);

    EACH (user, &with->model->users)
        TRY(integers_add(&uids, user->uid, error));
    integers_sort_unique(&uids);
    EACH (line, &with->access->accounts) {
        char *login;
        int64_t uid = strtoll(*line, &login, 10);
        if (*login == ':' && !integers_search(&uids, uid))
            TRY(strings_addf(&strangers, error, "%s (uid %" PRId64 ")", login + 1, uid));
    }
    return add_difference(with, "are not in these records, and keep their files", "", &strangers);
}

static spark_status compare_server(const struct comparison *with, const struct server *server)
{
    TRY(compare_homes(with, server));
    EACH (export, &with->model->exports) {
        if (export->server != server)
            continue;
        TRY(compare_group(with, export->reader_gid, &export->readers, "would get to read ",
                          export->name));
        TRY(compare_group(with, export->writer_gid, &export->writers, "would get to write ",
                          export->name));
    }
    return find_strangers(with);
}

static bool is_owner(const struct node *node, const char *login, bool with_root)
{
    EACH (owner, &node->owners)
        if (streq(owner->user->login, login) && (owner->sudo || !with_root))
            return true;
    return false;
}

static spark_status compare_node(const struct comparison *with, const struct node *node)
{
    struct error *error = with->error;
    AUTO_STRINGS(members);
    AUTO_STRINGS(others);
    AUTO_STRINGS(roots);
    AUTO_STRINGS(promoted);

    TRY(compare_group(with, with->model->login_gid, &node->users->users, "would get to log in",
                      ""));
    TRY(read_members(with, with->model->login_gid, &members));
    EACH (login, &members)
        if (node->owners.count && !is_owner(node, *login, false))
            TRY(strings_add(&others, *login, error));
    EACH (login, &with->access->roots)
        if (!is_owner(node, *login, true))
            TRY(strings_add(&roots, *login, error));
    EACH (owner, &node->owners)
        if (owner->sudo && !strings_search(&with->access->roots, owner->user->login))
            TRY(strings_add(&promoted, owner->user->login, error));
    if (others.count)
        TRY(integers_add(&with->differences->taken, node->host.id, error));
    if (roots.count)
        TRY(strings_add(&with->differences->rooted, node->host.name, error));
    TRY(add_difference(with, "would get root", "", &promoted));
    TRY(add_difference(with, "would be put out, and lose their scratch", "", &others));
    return add_difference(with, "have root, so the node is quarantined", "", &roots);
}

spark_status differences_add(struct differences *differences, const struct model *model,
                             const struct host *host, const struct host_access *access,
                             struct error *error)
{
    const struct comparison with = {differences, model, host, access, error};

    return host->is_server ? compare_server(&with, (const struct server *)host)
                           : compare_node(&with, (const struct node *)host);
}
