#include "store/lookup.h"

#include "base/hostlist.h"
#include "base/names.h"
#include "store/db.h"

enum {
    /* A longer list of what there is would bury the error. */
    NAMES_SHOWN_LIMIT = 80
};

/* `all` is a query for the names that there are. */
static spark_status fail_unknown(spark_lab *lab, const char *noun, const char *name,
                                 const char *all)
{
    const char *verb = streq(noun, "pool") ? "add-node" : streq(noun, "node") ? "add" : NULL;
    AUTO_STRINGS(names);
    AUTO_BUFFER(known);
    AUTO_BUFFER(way);

    TRY(db_strings(lab, &names, all));
    if (streq(noun, "node"))
        hostlist_fold(&names, &known);
    else
        EACH (other, &names)
            buffer_add_item(&known, ", ", *other);
    if (known.length > NAMES_SHOWN_LIMIT)
        buffer_printf(&way, "; `sparklab %s list` shows them", noun);
    else if (known.length)
        buffer_printf(&way, ", only %s", buffer_text(&known));
    if (verb || !names.count)
        buffer_printf(&way, "; `sparklab %s %s` makes one", noun, verb ? verb : "add");
    return lab_fail(lab, SPARK_INVALID, "there is no %s '%.100s'%s", noun, name, buffer_text(&way));
}

static spark_status find(spark_lab *lab, const char *noun, const char *sql, const char *all,
                         const char *name, int64_t *id)
{
    TRY(db_integer(lab, id, sql, name));
    return *id ? SPARK_OK : fail_unknown(lab, noun, name, all);
}

spark_status find_user(spark_lab *lab, const char *login, int64_t *id)
{
    return find(lab, "user", "SELECT id FROM users WHERE login = lower(?)",
                "SELECT login FROM users ORDER BY 1 LIMIT 80", login, id);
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
    return find(lab, "group", "SELECT id FROM groups WHERE name = ? AND removed_at IS NULL",
                "SELECT name FROM groups WHERE removed_at IS NULL ORDER BY 1", name, id);
}

spark_status find_pool(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "pool", "SELECT id FROM pools WHERE name = ?",
                "SELECT name FROM pools WHERE id IN (SELECT pool_id FROM pool_nodes WHERE " OPEN
                ") ORDER BY 1",
                name + (*name == '@'), id);
}

spark_status find_export(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "export", "SELECT id FROM exports WHERE name = ? AND removed_at IS NULL",
                "SELECT name FROM exports WHERE removed_at IS NULL ORDER BY 1", name, id);
}

spark_status find_server(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "server", "SELECT id FROM current_servers WHERE name = ?",
                "SELECT name FROM current_servers ORDER BY 1", name, id);
}

spark_status find_node(spark_lab *lab, const char *name, int64_t *id)
{
    return find(lab, "node", "SELECT id FROM current_nodes WHERE name = ?",
                "SELECT name FROM current_nodes ORDER BY 1", name, id);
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
