/*
 * Who could reach an export, a home or a node. The policy is asked at each time at which its answer
 * could have changed, and only about those for whom it could; the facts are read here only to find
 * those times and to explain.
 */
#include "apply/model.h"
#include "policy/access.h"
#include "policy/folder_access.h"
#include "report/audit/audit.h"
#include "store/access_review.sql.h"
#include "store/audit.sql.h"

struct period {
    struct user_access access;
    int64_t from, to; /* `to` is 0 while it lasts */
};

struct walk {
    spark_lab *lab;
    struct who_question asked;
    struct folder_enforced_row enforced;
    integers user_ids;
    size_t id_count; /* of the arrays below, which are by id */
    struct user_access *access;
    VECTOR(struct period) * periods;
    size_t lasting;
};

static void walk_free(struct walk *walk)
{
    for (size_t id = 0; walk->periods && id < walk->id_count; id++)
        free(walk->periods[id].items);
    free(walk->periods);
    free(walk->access);
    integers_free(&walk->user_ids);
    folder_enforced_row_free(&walk->enforced);
}

static struct period *lasting_period(const struct walk *walk, int64_t user_id)
{
    size_t count = (size_t)user_id < walk->id_count ? walk->periods[user_id].count : 0;
    struct period *last = count ? &walk->periods[user_id].items[count - 1] : NULL;

    return last && !last->to ? last : NULL;
}

static spark_status step(struct walk *walk, int64_t time, const integers *user_ids)
{
    struct user_access *access = walk->access;
    AUTO(model, model);

    TRY(model_load_some(walk->lab, time, user_ids, &model));
    EACH (id, user_ids)
        access[*id] = (struct user_access){0};
    if (walk->asked.node_id)
        node_access(&model, walk->asked.node_id, access);
    else
        folder_access(&model, walk->asked.export_id, walk->asked.home_of, access);
    EACH (id, user_ids) {
        struct period *period = lasting_period(walk, *id);
        if (period && period->access.mode == access[*id].mode)
            continue;
        if (period) {
            period->to = time;
            walk->lasting--;
        }
        if (access[*id].mode == MODE_NONE || time >= walk->asked.until)
            continue;
        TRY(vector_add(&walk->periods[*id], &walk->lab->error,
                       (struct period){access[*id], time, 0}));
        walk->lasting++;
    }
    return SPARK_OK;
}

/* From what the server had last taken, since a withdrawal counts only once it is enforced. */
static spark_status walk_through(struct walk *walk)
{
    const struct who_question *asked = &walk->asked;
    struct change_time_row change;
    AUTO(rows, changes);
    AUTO_INTEGERS(changed);

    TRY(step(walk, walk->enforced.clock, &walk->user_ids));
    TRY(asked->node_id
            ? db_node_change_times(walk->lab, asked->node_id, asked->since, asked->until, &changes)
            : db_access_change_times(walk->lab, asked->export_id, asked->home_of,
                                     walk->enforced.clock, asked->until, &changes));
    /* Afterwards, all that is still to learn is when the periods end. */
    for (bool has_more = change_time_row_next(&changes, &change);
         has_more && (change.time < asked->until || walk->lasting);) {
        int64_t time = change.time;
        for (changed.count = 0; has_more && change.time == time;
             has_more = change_time_row_next(&changes, &change))
            if ((size_t)change.user_id < walk->id_count &&
                (time < asked->until || !change.user_id || lasting_period(walk, change.user_id)))
                TRY(integers_add(&changed, change.user_id, &walk->lab->error));
        if (changed.count)
            TRY(step(walk, time, integers_contain(&changed, 0) ? &walk->user_ids : &changed));
    }
    return changes.status;
}

static spark_status explain(const struct walk *walk, int64_t user_id, const struct period *period,
                            json_t *rows)
{
    const struct who_question *asked = &walk->asked;
    bool is_over = period->to && period->to <= asked->since;
    bool saw_start = period->from > walk->enforced.clock;
    int64_t from = is_over || period->from > asked->since ? period->from : asked->since;
    int64_t to = period->to && period->to < asked->until ? period->to : asked->until;
    json_auto_t *found = NULL;

    /* The server never heard of it. */
    if (is_over && saw_start)
        return SPARK_OK;
    if (asked->node_id)
        TRY(db_node_period(walk->lab, user_id, asked->node_id, from, to,
                           period->access.mode == MODE_WRITE ? "sudo" : "login",
                           saw_start ? period->from : 0, period->to, &found));
    else
        TRY(db_access_period(walk->lab, user_id, asked->export_id, asked->home_of, from, to,
                             period->access.root_on, mode_text(period->access.mode),
                             saw_start ? period->from : 0, period->to, walk->enforced.server_id,
                             &found));
    return json_array_extend(rows, found) == 0 ? SPARK_OK : fail_memory(&walk->lab->error);
}

static bool is_asked_about(const struct walk *walk, int64_t user_id)
{
    return !walk->asked.user_ids || integers_contain(walk->asked.user_ids, user_id);
}

static bool concerns_any(const struct walk *walk)
{
    EACH (id, &walk->user_ids)
        if (is_asked_about(walk, *id))
            return true;
    return false;
}

spark_status who_could(spark_lab *lab, struct who_question asked, json_t *rows)
{
    CLEANUP(walk_free) struct walk walk = {lab, asked, .id_count = 1};

    if (asked.node_id) {
        /* The records do not say when a node took a change. */
        walk.enforced.clock = asked.since;
        TRY(db_node_concerned_by_login(lab, asked.node_id, &walk.user_ids));
    } else {
        TRY(db_folder_enforced(lab, asked.export_id, asked.home_of, asked.since, &walk.enforced));
        TRY(db_concerned_by_login(lab, asked.export_id, asked.home_of, &walk.user_ids));
    }
    if (!concerns_any(&walk))
        return SPARK_OK;
    EACH (id, &walk.user_ids)
        if ((size_t)*id >= walk.id_count)
            walk.id_count = (size_t)*id + 1;
    walk.periods = calloc(walk.id_count, sizeof(*walk.periods));
    walk.access = calloc(walk.id_count, sizeof(*walk.access));
    if (!walk.periods || !walk.access)
        return fail_memory(&lab->error);
    TRY(walk_through(&walk));
    EACH (id, &walk.user_ids)
        EACH (period, &walk.periods[*id])
            if (is_asked_about(&walk, *id))
                TRY(explain(&walk, *id, period, rows));
    return SPARK_OK;
}

static spark_status read_times(spark_lab *lab, const spark_option *options,
                               struct audit_filter *filter)
{
    bool is_range = option_text(options, "since") || option_text(options, "until");

    if (is_range && option_text(options, "at"))
        return lab_fail(lab, BAD_USAGE, "give --at, or --since and --until, but not both");
    if (!is_range)
        filter->since = lab->now;
    if (!option_text(options, "until"))
        filter->until = lab->now + 1;
    /* A bare date is that whole day. */
    TRY(option_time(lab, options, "at", false, &filter->since));
    TRY(option_time(lab, options, "at", true, &filter->until));
    if (filter->until <= filter->since)
        filter->until = filter->since + 1;
    return SPARK_OK;
}

static spark_status unknown_user(spark_lab *lab, const char *login)
{
    return lab_fail(lab, UNKNOWN_USER,
                    "there has never been a user '%.100s'; `sparklab user list` shows them", login);
}

static spark_status ask_of_node(spark_lab *lab, const struct audit_filter *filter,
                                struct who_question asked, json_t *rows)
{
    AUTO(named_node_rows, nodes);

    TRY(db_nodes_once_named(lab, filter->host, &nodes));
    if (!nodes.count)
        return lab_fail(lab, NOT_APPLICABLE,
                        "%s is a server, where users do not log in; ask with --export or --home",
                        filter->host);
    EACH (node, &nodes) {
        asked.node_id = node->id;
        TRY(who_could(lab, asked, rows));
        if (node->is_pending && asked.until > lab->now)
            lab_warn(lab, "%s does not match the records yet, so it may still let others in",
                     filter->host);
    }
    return SPARK_OK;
}

/* The folders that the options name. With only a user named, any that might be theirs. */
static spark_status find_folders(spark_lab *lab, const spark_option *options,
                                 const struct audit_filter *filter,
                                 struct named_export_rows *exports, integers *homes)
{
    const char *home = option_text(options, "home");

    if (!home && !filter->names_export && !filter->has_path) {
        TRY(db_exports_ever(lab, filter->until, exports));
        return db_homes_within_reach(lab, filter->user, homes);
    }
    TRY(db_exports_once_named(lab, buffer_text(&filter->export), filter->until, exports));
    TRY(filter->home_of ? integers_add(homes, filter->home_of, &lab->error)
                        : db_login_holders(lab, home, homes));
    if (home && !homes->count)
        return unknown_user(lab, home);
    if (!exports->count && !homes->count)
        return lab_fail(lab, NOT_APPLICABLE, "%.200s is in no export and in no home",
                        option_text(options, "path"));
    return SPARK_OK;
}

static spark_status ask_of_folders(spark_lab *lab, const spark_option *options,
                                   const struct audit_filter *filter, struct who_question asked,
                                   json_t *rows)
{
    AUTO(named_export_rows, exports);
    AUTO_INTEGERS(homes);

    TRY(find_folders(lab, options, filter, &exports, &homes));
    EACH (export, &exports) {
        struct who_question of_export = asked;
        of_export.export_id = export->id;
        of_export.until = export->until;
        if (asked.since < export->until)
            TRY(who_could(lab, of_export, rows));
    }
    EACH (id, &homes) {
        asked.home_of = *id;
        TRY(who_could(lab, asked, rows));
    }
    EACH_JSON (row, rows)
        (void)json_object_del(row, "grants");
    return SPARK_OK;
}

spark_status cmd_audit_who(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    int places = !!option_text(options, "home") + !!option_text(options, "export") +
                 !!option_text(options, "path") + !!option_text(options, "node");
    json_auto_t *rows = json_array();
    AUTO(audit_filter, filter);

    if (places > 1 || (!places && !option_text(options, "user")))
        return lab_fail(lab, BAD_USAGE,
                        "give one of --export, --home, --path and --node, or --user");
    TRY(read_transaction_begin(lab));
    TRY(filter_read(lab, options, &filter));
    TRY(read_times(lab, options, &filter));
    if (filter.user && !filter.user_ids.count)
        return unknown_user(lab, filter.user);

    const struct who_question asked = {.since = filter.since,
                                       .until = filter.until,
                                       .user_ids = filter.user ? &filter.user_ids : NULL};
    TRY(filter.host ? ask_of_node(lab, &filter, asked, rows)
                    : ask_of_folders(lab, options, &filter, asked, rows));
    return json_give(rows, &request->answer, &lab->error);
}
