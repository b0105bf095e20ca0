/* The message that people see at a login, and the facts that a node needs to write it. */
#include <inttypes.h>

#include "node/desired.h"
#include "store/db.h"

#define HELD(table) table ".valid_from <= ?1 AND ifnull(" table ".valid_to > ?1, true)"
#define NEVER "9e18"

/* A user's own end, or if sooner the last end of the memberships that admit them to node ?2. */
// clang-format off
static const char ends_query[] =
    "WITH admitting AS (SELECT group_id FROM pool_groups g JOIN pool_nodes n USING (pool_id)"
    "  WHERE node_id = ?2 AND " HELD("g") " AND " HELD("n") "),"
    " spans AS (SELECT user_id, max(min(ifnull(m.ends_at, " NEVER "), ifnull(p.ends_at, " NEVER "))) AS last"
    "  FROM memberships m LEFT JOIN group_periods p ON p.group_id = m.group_id AND " HELD("p")
    "  WHERE m.group_id IN admitting AND 1 NOT IN admitting AND " HELD("m")
    "  AND ifnull(p.starts_at <= ?1, true) GROUP BY user_id)"
    " SELECT user_id, min(ifnull(s.ends_at, " NEVER "), ifnull(last, " NEVER ")) AS ending"
    " FROM user_states s LEFT JOIN spans USING (user_id) WHERE " HELD("s") " AND ending < " NEVER
    " ORDER BY user_id";

/* The same for the owners of an assigned node. */
static const char owners_ends_query[] =
    "SELECT user_id, min(ifnull(s.ends_at, " NEVER "), ifnull(a.ends_at, " NEVER "),"
    "  ifnull((SELECT max(min(ifnull(m.ends_at, " NEVER "), ifnull(p.ends_at, " NEVER ")))"
    "   FROM memberships m LEFT JOIN group_periods p ON p.group_id = m.group_id AND " HELD("p")
    "   WHERE m.group_id = a.group_id AND m.user_id = a.user_id AND " HELD("m") "), " NEVER ")) AS ending"
    " FROM assignments a JOIN user_states s USING (user_id)"
    " WHERE node_id = ?2 AND " HELD("a") " AND " HELD("s") " AND ending < " NEVER " ORDER BY user_id";
// clang-format on

void want_welcome_program(struct script *script)
{
    spark_lab *lab = script->lab;
    const struct host_file hook = {"environment", "/etc/profile.d/sparklab.sh", NULL, NULL};

    script_want_template(script,
                         (struct host_file){"environment", NODE_FILES "/welcome", "755", NULL},
                         "config/welcome.sh", NULL);
    if (setting_flag(lab->settings, "node.login_message"))
        script_want_template(script, hook, "config/profile.sh", NULL);
    else
        script_want_absent(script, hook);
}

static spark_status add_ends(spark_lab *lab, const struct model *model, const struct node *node,
                             const struct bitset *users, struct buffer *facts)
{
    AUTO_ROWS(rows);

    TRY(db_query(lab, &rows, node->owners.count ? owners_ends_query : ends_query, model->time,
                 node->host.id));
    while (rows_next(&rows)) {
        const struct user *user = model_find(&model->users, rows_integer(&rows, 0));
        if (user && bitset_has(users, position_in(&model->users, user)))
            buffer_printf(facts, "ends %s %" PRId64 "\n", user->login,
                          rows_integer(&rows, 1) / 1000);
    }
    return rows.status;
}

spark_status want_welcome_facts(struct script *script, const struct model *model,
                                const struct node *node, const struct bitset *users)
{
    spark_lab *lab = script->lab;
    AUTO_BUFFER(facts);

    buffer_printf(&facts, GENERATED_MARK "prefix %s\nscratch %s\n", lab_setting(lab, "lab.prefix"),
                  lab_setting(lab, "lab.scratch"));
    if (*lab_setting(lab, "lab.timezone"))
        buffer_printf(&facts, "timezone %s\n", lab_setting(lab, "lab.timezone"));
    EACH (export, &model->exports) {
        enum mode mode = node->audience->exports[position_in(&model->exports, export)].mode;
        if (mode != MODE_NONE && export->server)
            buffer_printf(&facts, "share %s %s\n", export->name,
                          export->has_hand_in  ? "course"
                          : mode == MODE_WRITE ? "rw"
                                               : "ro");
    }
    TRY(add_ends(lab, model, node, users, &facts));
    script_want(script, (struct host_file){"environment", NODE_FILES "/welcome-facts", NULL, NULL},
                &facts);
    return SPARK_OK;
}
