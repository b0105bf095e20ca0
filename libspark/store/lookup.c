#include "store/lookup.h"

#include "base/hostlist.h"
#include "base/names.h"
#include "store/db.h"

static spark_status find(spark_lab *lab, const char *noun, const char *sql, const char *name,
                         int64_t *id)
{
    TRY(db_integer(lab, id, sql, name));
    if (!*id)
        return lab_fail(
            lab, SPARK_INVALID, "there is no %s '%.100s'; `sparklab %s list` shows them%s", noun,
            name, noun, streq(noun, "pool") ? ", and `sparklab pool add-node` makes one" : "");
    return SPARK_OK;
}

spark_status find_user(spark_lab *lab, const char *login, int64_t *id)
{
    return find(lab, "user", "SELECT id FROM users WHERE login = lower(?)", login, id);
}

spark_status find_users(spark_lab *lab, const char *const *logins, integers *ids)
{
    if (!logins || !*logins)
        return lab_fail(lab, SPARK_INVALID, "name at least one user");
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
    return find(lab, "group", "SELECT id FROM groups WHERE name = ? AND removed_at IS NULL", name,
                id);
}

spark_status find_pool(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "pool", "SELECT id FROM pools WHERE name = ?", name + (*name == '@'), id);
}

spark_status find_export(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "export", "SELECT id FROM exports WHERE name = ? AND removed_at IS NULL", name,
                id);
}

spark_status find_server(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "server", "SELECT id FROM current_servers WHERE name = ?", name, id);
}

spark_status find_node(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "node", "SELECT id FROM current_nodes WHERE name = ?", name, id);
}

static spark_status find_named(spark_lab *lab, const char *name, bool with_servers, integers *ids)
{
    int64_t id;

    if (*name == '@') {
        TRY(find_pool(lab, name, &id));
        return db_integers(
            lab, ids,
            "SELECT node_id FROM pool_nodes WHERE pool_id = ? AND " OPEN " ORDER BY node_id", id);
    }
    if (with_servers)
        TRY(db_integers(lab, ids,
                        "SELECT id FROM hosts WHERE kind IN ('server', 'node') AND name = ?"
                        " AND removed_at IS NULL",
                        name));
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
        return lab_fail(lab, SPARK_INVALID, "%s has no nodes", hosts);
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
