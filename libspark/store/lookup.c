#include "store/lookup.h"

#include <strings.h>

#include "base/hostlist.h"

enum {
    /* A longer list of what there is would bury the error. */
    NAMES_SHOWN_LIMIT = 80
};

static spark_status fail_unknown(spark_lab *lab, enum reason reason, const char *noun,
                                 const char *name)
{
    AUTO_STRINGS(names);
    AUTO_BUFFER(known);
    AUTO_BUFFER(way);

    TRY(db_known_names(lab, noun, &names));
    if (reason == UNKNOWN_NODE)
        hostlist_fold(&names, &known);
    else
        strings_join(&names, ", ", &known);
    if (known.length > NAMES_SHOWN_LIMIT)
        buffer_printf(&way, "; `sparklab %s list` shows them", noun);
    else if (known.length)
        buffer_printf(&way, ", only %s", buffer_text(&known));
    if (reason == UNKNOWN_POOL || reason == UNKNOWN_NODE || !names.count)
        buffer_printf(&way, "; `sparklab %s %s` makes one", noun,
                      reason == UNKNOWN_POOL ? "add-node" : "add");
    return lab_fail(lab, reason, "there is no %s '%.100s'%s", noun, name, buffer_text(&way));
}

spark_status find_user(spark_lab *lab, const char *login, int64_t *id)
{
    TRY(db_find_user(lab, login, id));
    return *id ? SPARK_OK : fail_unknown(lab, UNKNOWN_USER, "user", login);
}

spark_status find_users(spark_lab *lab, const char *const *logins, integers *ids)
{
    if (!logins || !*logins)
        return lab_fail(lab, BAD_USAGE, "name at least one user");
    for (; *logins; logins++) {
        int64_t id;
        TRY(find_user(lab, *logins, &id));
        TRY(integers_add(ids, id, &lab->error));
    }
    integers_sort_unique(ids);
    return SPARK_OK;
}

spark_status find_group(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(db_find_group(lab, name, id));
    return *id ? SPARK_OK : fail_unknown(lab, UNKNOWN_GROUP, "group", name);
}

spark_status find_pool(spark_lab *lab, const char *name, int64_t *id)
{
    name += *name == '@';
    TRY(db_find_pool(lab, name, id));
    return *id ? SPARK_OK : fail_unknown(lab, UNKNOWN_POOL, "pool", name);
}

spark_status find_export(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(db_find_export(lab, name, id));
    return *id ? SPARK_OK : fail_unknown(lab, UNKNOWN_EXPORT, "export", name);
}

spark_status find_server(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(db_find_server(lab, name, id));
    return *id ? SPARK_OK : fail_unknown(lab, UNKNOWN_SERVER, "server", name);
}

spark_status find_node(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(db_find_node(lab, name, id));
    return *id ? SPARK_OK : fail_unknown(lab, UNKNOWN_NODE, "node", name);
}

static spark_status add_pool(void *lab, const char *name, strings *names)
{
    int64_t id;

    TRY(db_find_pool(lab, name + 1, &id));
    if (!id && strcasecmp(name, "@all") != 0)
        return fail_unknown(lab, UNKNOWN_POOL, "pool", name + 1);
    return db_find_pool_nodes(lab, id, names);
}

static spark_status check_host(void *lab, const char *name)
{
    AUTO_INTEGERS(ids);

    TRY(db_find_hosts(lab, name, &ids));
    return ids.count ? SPARK_OK : fail_unknown(lab, UNKNOWN_NODE, "node", name);
}

spark_status find_host_names(spark_lab *lab, const char *hosts, strings *names)
{
    return hostlist_resolve(hosts, &(struct hostlist_records){add_pool, check_host, lab}, names,
                            &lab->error);
}

static spark_status add_no_pool(void *lab, const char *name, strings *names)
{
    (void)lab, (void)name, (void)names;
    return SPARK_OK;
}

/* A pool holds no server, even if one of its nodes has a server's name. */
static spark_status find_names_outside_pools(spark_lab *lab, const char *hosts, strings *names)
{
    struct error error = {0};
    spark_status status = hostlist_resolve(
        hosts, &(struct hostlist_records){add_no_pool, check_host, lab}, names, &error);

    if (error.reason == NO_MEMORY)
        return fail_memory(&lab->error);
    return error.reason == UNKNOWN_NODE ? SPARK_OK : status;
}

static spark_status find_named(spark_lab *lab, const char *name, bool with_servers, integers *ids)
{
    int64_t id;

    if (with_servers)
        TRY(db_find_hosts(lab, name, ids));
    if (ids->count)
        return SPARK_OK;
    TRY(find_node(lab, name, &id));
    return integers_add(ids, id, &lab->error);
}

static spark_status find_listed(spark_lab *lab, const char *hosts, bool with_servers, integers *ids)
{
    AUTO_STRINGS(names);
    AUTO_STRINGS(server_names);

    TRY(find_host_names(lab, hosts, &names));
    if (with_servers)
        TRY(find_names_outside_pools(lab, hosts, &server_names));
    EACH (name, &names) {
        AUTO_INTEGERS(found);
        TRY(find_named(lab, *name, strings_contain(&server_names, *name), &found));
        EACH (id, &found)
            if (!integers_contain(ids, *id))
                TRY(integers_add(ids, *id, &lab->error));
    }
    return SPARK_OK;
}

spark_status find_nodes(spark_lab *lab, const char *hosts, integers *ids)
{
    return find_listed(lab, hosts, false, ids);
}

spark_status find_hosts(spark_lab *lab, const char *hosts, integers *ids)
{
    return find_listed(lab, hosts, true, ids);
}
