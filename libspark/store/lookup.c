#include "store/lookup.h"

#include "base/hostlist.h"

enum {
    /* A longer list of what there is would bury the error. */
    NAMES_SHOWN_LIMIT = 80
};

struct kind {
    const char *noun;
    enum reason unknown;
    spark_status (*find)(spark_lab *lab, const char *name, int64_t *id);
    spark_status (*list)(spark_lab *lab, strings *names);
    const char *verb; /* that makes one, if it is worth saying even when there are others */
};

static spark_status find(spark_lab *lab, struct kind kind, const char *name, int64_t *id)
{
    AUTO_STRINGS(names);
    AUTO_BUFFER(known);
    AUTO_BUFFER(way);

    TRY(kind.find(lab, name, id));
    if (*id)
        return SPARK_OK;
    TRY(kind.list(lab, &names));
    if (kind.unknown == UNKNOWN_NODE)
        hostlist_fold(&names, &known);
    else
        strings_join(&names, ", ", &known);
    if (known.length > NAMES_SHOWN_LIMIT)
        buffer_printf(&way, "; `sparklab %s list` shows them", kind.noun);
    else if (known.length)
        buffer_printf(&way, ", only %s", buffer_text(&known));
    if (kind.verb || !names.count)
        buffer_printf(&way, "; `sparklab %s %s` makes one", kind.noun,
                      kind.verb ? kind.verb : "add");
    return lab_fail(lab, kind.unknown, "there is no %s '%.100s'%s", kind.noun, name,
                    buffer_text(&way));
}

spark_status find_user(spark_lab *lab, const char *login, int64_t *id)
{
    return find(lab, (struct kind){"user", UNKNOWN_USER, db_find_user, db_known_users, NULL}, login,
                id);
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
    return find(lab, (struct kind){"group", UNKNOWN_GROUP, db_find_group, db_known_groups, NULL},
                name, id);
}

spark_status find_pool(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, (struct kind){"pool", UNKNOWN_POOL, db_find_pool, db_known_pools, "add-node"},
                name + (*name == '@'), id);
}

spark_status find_export(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, (struct kind){"export", UNKNOWN_EXPORT, db_find_export, db_known_exports, NULL},
                name, id);
}

spark_status find_server(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, (struct kind){"server", UNKNOWN_SERVER, db_find_server, db_known_servers, NULL},
                name, id);
}

spark_status find_node(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, (struct kind){"node", UNKNOWN_NODE, db_find_node, db_known_nodes, "add"}, name,
                id);
}

static spark_status find_named(spark_lab *lab, const char *name, bool with_servers, integers *ids)
{
    int64_t id;

    if (*name == '@') {
        TRY(find_pool(lab, name, &id));
        return db_find_pool_nodes(lab, id, ids);
    }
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

    TRY(hostlist_expand(hosts, &names, &lab->error));
    EACH (name, &names) {
        AUTO_INTEGERS(found);
        TRY(find_named(lab, *name, with_servers, &found));
        EACH (id, &found)
            if (!integers_contain(ids, *id))
                TRY(integers_add(ids, *id, &lab->error));
    }
    if (!ids->count)
        return lab_fail(lab, UNKNOWN_NODE, "%s has no nodes", hosts);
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
