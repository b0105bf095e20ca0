/*
 * The policy is asked at each time at which its answer could have changed. The verdicts come from
 * it alone; the facts are read here only to find those times and to explain.
 */
#include "report/audit/who.h"

#include "apply/model.h"
#include "base/options.h"
#include "policy/access.h"
#include "report/audit/filter.h"
#include "report/commands.h"
#include "store/change.h"

struct period {
    int64_t user_id;
    enum mode mode;
    int64_t root_on; /* the team's node through which they had it, if no grant gave as much */
    int64_t from;
    int64_t to; /* 0 while it lasts */
    size_t rank;
};

struct standing {
    enum mode mode;
    int64_t root_on;
    size_t period; /* 1 + the position of the period that lasts, or 0 */
    size_t rank;   /* in the order of logins */
};

struct walk {
    spark_lab *lab;
    const struct question *question;
    int64_t server_id;
    int64_t start;
    struct standing *users; /* by id */
    int64_t last_user;
    size_t lasting;
    VECTOR(struct period) periods;
};

static void walk_free(struct walk *walk)
{
    free(walk->users);
    free(walk->periods.items);
}

/* A team's node is not squashed, so root there can act as any of its owners. */
static void add_team_roots(struct walk *walk, const struct model *model, const struct node *node)
{
    const struct export *export = model_find(&model->exports, walk->question->export_id);
    enum mode mode = MODE_NONE;

    if (node->owners.count < 2 || !node_is_served(node))
        return;
    if (export)
        mode = node->users->exports[position_in(&model->exports, export)].mode;
    EACH (owner, &node->owners)
        if (owner->user->id == walk->question->home_of &&
            bitset_has(&node->users->users, position_in(&model->users, owner->user)))
            mode = MODE_WRITE;
    EACH (owner, &node->owners) {
        struct standing *standing = &walk->users[owner->user->id];
        if (owner->sudo && mode > standing->mode &&
            bitset_has(&node->users->users, position_in(&model->users, owner->user))) {
            standing->mode = mode;
            standing->root_on = node->host.id;
        }
    }
}

static spark_status ask_policy(struct walk *walk, int64_t time)
{
    AUTO_MODEL(model);

    TRY(model_load(walk->lab, time, &model));

    const struct export *export = model_find(&model.exports, walk->question->export_id);
    for (int64_t id = 0; id <= walk->last_user; id++)
        walk->users[id] = (struct standing){.period = walk->users[id].period};
    EACH (user, &model.users) {
        if (export)
            walk->users[user->id].mode = user_mode(&model, user, export);
        else if (user->id == walk->question->home_of &&
                 bitset_has(&model.active, position_in(&model.users, user)))
            walk->users[user->id].mode = MODE_WRITE;
    }
    EACH (node, &model.nodes)
        add_team_roots(walk, &model, node);
    return SPARK_OK;
}

static spark_status step(struct walk *walk, int64_t time)
{
    TRY(ask_policy(walk, time));
    for (int64_t id = 0; id <= walk->last_user; id++) {
        struct standing *user = &walk->users[id];
        struct period *period = user->period ? &walk->periods.items[user->period - 1] : NULL;
        if (period && period->mode != user->mode) {
            period->to = time;
            user->period = 0;
            walk->lasting--;
        }
        if (user->period || user->mode == MODE_NONE || time >= walk->question->until)
            continue;
        if (!(period = vector_push(&walk->periods)))
            return fail_memory(&walk->lab->error);
        *period = (struct period){id, user->mode, user->root_on, time, 0, 0};
        user->period = walk->periods.count;
        walk->lasting++;
    }
    return SPARK_OK;
}

// clang-format off
/* The times after ?3 at which a fact that matters began or ended, and for whom; 0 is for anyone. */
#define TURNING_POINTS                                                                             \
    "WITH given AS (SELECT * FROM grants WHERE export_id = ?1),"                                   \
    " members AS (SELECT * FROM memberships WHERE group_id IN (SELECT group_id FROM given)),"      \
    " teams AS (SELECT a.node_id FROM assignments a JOIN assignments b ON b.node_id = a.node_id"   \
    "  AND b.user_id != a.user_id AND b.valid_from < ifnull(a.valid_to, 1e18)"                     \
    "  AND a.valid_from < ifnull(b.valid_to, 1e18) WHERE a.sudo),"                                 \
    " owners AS (SELECT * FROM assignments WHERE node_id IN teams),"                               \
    " facts (who, a, b, c, d) AS ("                                                                \
    "  SELECT user_id, valid_from, valid_to, ends_at, NULL FROM given"                             \
    "  UNION ALL SELECT user_id, valid_from, valid_to, ends_at, NULL FROM members"                 \
    "  UNION ALL SELECT 0, valid_from, valid_to, ends_at, starts_at FROM group_periods"            \
    "   WHERE group_id IN (SELECT group_id FROM given)"                                            \
    "  UNION ALL SELECT 0, valid_from, valid_to, ends_at, starts_at FROM owners"                   \
    "  UNION ALL SELECT 0, valid_from, valid_to, NULL, NULL FROM node_states WHERE node_id IN teams" \
    "  UNION ALL SELECT 0, valid_from, valid_to, NULL, NULL FROM node_holds WHERE node_id IN teams" \
    "  UNION ALL SELECT 0, valid_from, valid_to, NULL, NULL FROM storage_addresses WHERE node_id IN teams" \
    "  UNION ALL SELECT user_id, valid_from, valid_to, ends_at, starts_at FROM user_states"        \
    "   WHERE user_id = ?2 OR 1 IN (SELECT group_id FROM given) OR user_id IN (SELECT user_id FROM given" \
    "   UNION SELECT user_id FROM members UNION SELECT user_id FROM owners))"                      \
    " SELECT DISTINCT CASE column1 WHEN 1 THEN a WHEN 2 THEN b WHEN 3 THEN c ELSE d END AS time,"  \
    " iif(who IN (SELECT user_id FROM owners), 0, ifnull(who, 0))"                                 \
    " FROM facts, (VALUES (1), (2), (3), (4)) WHERE time > ?3 AND time < max(?4, now() + 1) ORDER BY 1"
// clang-format on

/* It starts with what the server had last taken, since a withdrawal counts only once it is
 * enforced. */
static spark_status walk_through(struct walk *walk)
{
    const struct question *question = walk->question;
    AUTO(rows, points);

    TRY(db_integer(
        walk->lab, &walk->start,
        "SELECT ifnull(max(clock), ?2) FROM enforcements WHERE server_id = ?1 AND time <= ?2",
        walk->server_id, question->since));
    TRY(step(walk, walk->start));
    TRY(db_query(walk->lab, &points, TURNING_POINTS, question->export_id, question->home_of,
                 walk->start, question->until));
    for (int64_t last = walk->start; rows_next(&points);) {
        int64_t time = rows_integer(&points, 0);
        int64_t who = rows_integer(&points, 1);
        bool is_after = time >= question->until;
        if (is_after && !walk->lasting)
            break;
        /* Afterwards, all that is still to learn is when the periods end. */
        if (time == last ||
            (is_after && who > 0 && who <= walk->last_user && !walk->users[who].period))
            continue;
        TRY(step(walk, time));
        last = time;
    }
    return points.status;
}

// clang-format off
#define MADE_BY(fact)                                                                              \
    "ifnull((SELECT 'by ' || actor || ' at ' || time_text(time) || iif(reason = '', '', ': ' || reason)" \
    " FROM journal WHERE time = " fact ".valid_from), 'not in the journal')"
#define IN_PERIOD(fact)                                                                            \
    fact ".valid_from < ?4 AND ifnull(" fact ".valid_to, 1e18) > ?3 AND ifnull(" fact ".ends_at, 1e18) > ?3"
/* The state of user ?1 at ?3. A row that only moved a date continues the one before it. */
#define UNBROKEN_STATE                                                                             \
    "(SELECT * FROM user_states s WHERE user_id = ?1 AND valid_from <= ?3 AND NOT EXISTS (SELECT 1" \
    "  FROM user_states p WHERE p.user_id = ?1 AND p.valid_to = s.valid_from AND p.valid_from < p.valid_to" \
    "  AND p.state = s.state AND ifnull(p.ends_at, 1e18) > p.valid_to"                             \
    "  AND max(ifnull(p.starts_at, 0), ifnull(s.starts_at, 0)) <= p.valid_to) ORDER BY valid_from DESC LIMIT 1)"

/* Each chain that gave user ?1 export ?2 between ?3 and ?4, or else root on node ?5, or their home. */
#define CHAINS                                                                                     \
    "SELECT iif(g.user_id, '', 'group ' || p.name || ifnull(' (' || m.source || iif(m.role = 'staff', ', staff', '')" \
    "  || ifnull(', until ' || time_text(m.ends_at), '') || ', ' || " MADE_BY("m") " || ')', '') || ' > ')" \
    "  || g.mode || ' grant' || iif(g.user_id, ' to the user', iif(g.role IS NULL, '', ' to its staff'))" \
    "  || ' (' || ifnull('until ' || time_text(g.ends_at) || ', ', '') || " MADE_BY("g") " || ')' AS text," \
    " g.valid_from AS made, max(g.valid_from, ifnull(m.valid_from, 0)) AS began, g.mode = 'rw' AS writes" \
    " FROM grants g LEFT JOIN groups p ON p.id = g.group_id"                                       \
    " LEFT JOIN memberships m ON m.user_id = ?1 AND m.group_id = g.group_id"                       \
    "  AND m.role = ifnull(g.role, m.role) AND " IN_PERIOD("m")                                    \
    "  AND m.valid_from < ifnull(g.valid_to, 1e18) AND g.valid_from < ifnull(m.valid_to, 1e18)"    \
    "  AND NOT EXISTS (SELECT 1 FROM group_periods t WHERE t.group_id = m.group_id AND t.valid_from <= ?3" \
    "  AND ifnull(t.valid_to, 1e18) >= ?4 AND (starts_at >= ?4 OR t.ends_at <= ?3))"               \
    " WHERE g.export_id = ?2 AND " IN_PERIOD("g") " AND (g.user_id = ?1 OR g.group_id = 1 OR m.user_id)" \
    " UNION ALL SELECT 'root on ' || " NODE_NAME " || ', a team''s node (' || " MADE_BY("a") " || ')'," \
    " valid_from, valid_from, 2 FROM assignments a WHERE user_id = ?1 AND node_id = ?5 AND sudo AND " IN_PERIOD("a") \
    " UNION ALL SELECT 'their own home (' || " MADE_BY("s") " || ')', valid_from, valid_from, 2"   \
    " FROM " UNBROKEN_STATE " s WHERE ?2 = 0 AND ?5 = 0"

/* ?6 is the mode, ?7 the period's start if the walk saw it, ?8 its end, and ?9 the server. */
#define PERIOD_ROW                                                                                 \
    "WITH chains AS MATERIALIZED (SELECT * FROM (" CHAINS ") ORDER BY writes DESC, began),"        \
    " origin AS (SELECT actor, reason FROM journal WHERE time = (SELECT made FROM chains) LIMIT 1)," \
    " enforced AS (SELECT time FROM enforcements WHERE server_id = ?9 AND ?8 AND clock >= ?8 ORDER BY clock LIMIT 1)" \
    " SELECT ifnull((SELECT f.login FROM former_logins f WHERE user_id = ?1 AND valid_to > ?3"     \
    "  ORDER BY valid_to), login) AS login, uid, ?6 AS mode,"                                      \
    " (SELECT group_concat(text, '; ') FROM chains) AS via,"                                       \
    " ifnull(nullif(?7, 0), (SELECT max(valid_from, ifnull(starts_at, 0), (SELECT ifnull(min(began), 0)" \
    "  FROM chains WHERE writes OR ?6 = 'ro')) FROM " UNBROKEN_STATE ")) AS \"since@\","           \
    " (SELECT actor FROM origin) AS granted_by, (SELECT reason FROM origin) AS reason,"            \
    " nullif(?8, 0) AS \"withdrawn@\", iif(?8, ifnull((SELECT actor || iif(reason = '', '', ': ' || reason)" \
    "  FROM journal WHERE time = ?8), 'an end date'), NULL) AS withdrawn_by,"                      \
    " (SELECT time FROM enforced) AS \"enforced@\","                                               \
    " CASE WHEN NOT ?8 THEN 'holds' WHEN ?9 AND NOT EXISTS (SELECT 1 FROM enforced) THEN 'not enforced'" \
    "  ELSE 'withdrawn' END AS status, login AS login_now, name FROM users WHERE id = ?1"
// clang-format on

static spark_status explain(const struct walk *walk, const struct period *period, json_t *rows)
{
    const struct question *question = walk->question;
    bool is_over = period->to && period->to <= question->since;
    int64_t from = is_over || period->from > question->since ? period->from : question->since;
    int64_t to = period->to && period->to < question->until ? period->to : question->until;
    const struct sql_value statement[] = {
        SQL_6(PERIOD_ROW, period->user_id, question->export_id, from, to, period->root_on),
        SQL_4(mode_text(period->mode), period->from > walk->start ? period->from : 0, period->to,
              walk->server_id),
        {.type = SQL_END},
    };
    json_auto_t *found = NULL;

    /* The server never heard of it. */
    if (is_over && period->from > walk->start)
        return SPARK_OK;
    TRY(sql_json(walk->lab, &found, statement));
    return json_array_extend(rows, found) == 0 ? SPARK_OK : fail_memory(&walk->lab->error);
}

static int by_rank_and_time(const void *first, const void *second)
{
    const struct period *a = first;
    const struct period *b = second;

    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->from > b->from) - (a->from < b->from);
}

static spark_status sort_by_login(struct walk *walk)
{
    AUTO_INTEGERS(ids);

    TRY(db_integers(walk->lab, &ids, "SELECT id FROM users WHERE id > 0 ORDER BY login"));
    EACH (id, &ids)
        walk->users[*id].rank = position_in(&ids, id);
    EACH (period, &walk->periods)
        period->rank = walk->users[period->user_id].rank;
    if (walk->periods.count)
        qsort(walk->periods.items, walk->periods.count, sizeof(struct period), by_rank_and_time);
    return SPARK_OK;
}

spark_status who_could(spark_lab *lab, const struct question *question, json_t *rows)
{
    CLEANUP(walk_free) struct walk walk = {.lab = lab, .question = question};

    TRY(db_integer(lab, &walk.server_id,
                   "SELECT server_id FROM exports WHERE id = ? UNION ALL"
                   " SELECT server_id FROM users WHERE id = ?",
                   question->export_id, question->home_of));
    TRY(db_integer(lab, &walk.last_user, "SELECT max(id) FROM users"));
    walk.users = calloc((size_t)walk.last_user + 1, sizeof(struct standing));
    if (!walk.users)
        return fail_memory(&lab->error);
    TRY(walk_through(&walk));
    TRY(sort_by_login(&walk));
    EACH (period, &walk.periods)
        TRY(explain(&walk, period, rows));
    return SPARK_OK;
}

static spark_status read_window(spark_lab *lab, const spark_option *options,
                                const struct filter *filter, struct question *question)
{
    bool is_range = option_text(options, "since") || option_text(options, "until");

    if (is_range && option_text(options, "at"))
        return lab_fail(lab, SPARK_INVALID, "give --at, or --since and --until, but not both");
    question->since = is_range ? filter->since : lab->now;
    question->until = option_text(options, "until") ? filter->until : lab->now + 1;
    /* A bare date is that whole day. */
    TRY(option_time(lab, options, "at", false, &question->since));
    TRY(option_time(lab, options, "at", true, &question->until));
    if (question->until <= question->since)
        question->until = question->since + 1;
    return SPARK_OK;
}

static spark_status answer(spark_lab *lab, const spark_option *options, char **json)
{
    const char *home = option_text(options, "home");
    json_auto_t *rows = json_array();
    struct question question = {0};
    AUTO_FILTER(filter);
    AUTO_INTEGERS(exports);
    AUTO_INTEGERS(homes);

    if (!!home + !!option_text(options, "export") + !!option_text(options, "path") != 1)
        return lab_fail(lab, SPARK_INVALID, "give one of --export, --home and --path");
    TRY(filter_read(lab, options, &filter));
    TRY(read_window(lab, options, &filter, &question));
    TRY(db_integers(lab, &exports,
                    "SELECT DISTINCT export_id FROM export_names WHERE name = ? ORDER BY 1",
                    buffer_text(&filter.export)));
    if (home)
        TRY(find_login_holders(lab, home, &homes));
    if (filter.home_of)
        TRY(integers_add(&homes, filter.home_of, &lab->error));
    if (home && !homes.count)
        return lab_fail(lab, SPARK_INVALID,
                        "there has never been a user '%.100s'; `sparklab user list` shows them",
                        home);
    if (!exports.count && !homes.count)
        return lab_fail(lab, SPARK_INVALID, "%.200s is in no export and in no home",
                        option_text(options, "path"));
    EACH (id, &exports) {
        struct question part = question;
        part.export_id = *id;
        TRY(db_integer(
            lab, &part.until,
            "SELECT min(?1, max(ifnull(given_up, ?1))) FROM export_names WHERE export_id = ?2 AND name = ?3",
            question.until, *id, buffer_text(&filter.export)));
        if (part.since < part.until)
            TRY(who_could(lab, &part, rows));
    }
    EACH (id, &homes) {
        question.home_of = *id;
        TRY(who_could(lab, &question, rows));
    }
    return json_give(rows, json, &lab->error);
}

spark_status cmd_audit_who(spark_lab *lab, struct spark_request *request)
{
    TRY(snapshot_begin(lab));
    return snapshot_end(lab, answer(lab, request->options, &request->answer));
}
