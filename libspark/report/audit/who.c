/*
 * Who could reach an export or a home. The policy is asked at each time at which its answer could
 * have changed, and only about those for whom it could; the facts are read here only to find those
 * times and to explain.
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
    struct folder_period asked;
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
    const struct folder_period *asked = &walk->asked;
    struct change_time_row change;
    AUTO(rows, changes);
    AUTO_INTEGERS(changed);

    TRY(step(walk, walk->enforced.clock, &walk->user_ids));
    TRY(db_access_change_times(walk->lab, asked->export_id, asked->home_of, walk->enforced.clock,
                               asked->until, &changes));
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
    const struct folder_period *asked = &walk->asked;
    bool is_over = period->to && period->to <= asked->since;
    bool saw_start = period->from > walk->enforced.clock;
    int64_t from = is_over || period->from > asked->since ? period->from : asked->since;
    int64_t to = period->to && period->to < asked->until ? period->to : asked->until;
    json_auto_t *found = NULL;

    /* The server never heard of it. */
    if (is_over && saw_start)
        return SPARK_OK;
    TRY(db_access_period(walk->lab, user_id, asked->export_id, from, to, period->access.root_on,
                         mode_text(period->access.mode), saw_start ? period->from : 0, period->to,
                         walk->enforced.server_id, &found));
    return json_array_extend(rows, found) == 0 ? SPARK_OK : fail_memory(&walk->lab->error);
}

spark_status who_could(spark_lab *lab, struct folder_period asked, json_t *rows)
{
    CLEANUP(walk_free) struct walk walk = {lab, asked, .id_count = 1};

    TRY(db_folder_enforced(lab, asked.export_id, asked.home_of, asked.since, &walk.enforced));
    TRY(db_concerned_by_login(lab, asked.export_id, asked.home_of, &walk.user_ids));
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

spark_status cmd_audit_who(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    const char *home = option_text(options, "home");
    json_auto_t *rows = json_array();
    AUTO(audit_filter, filter);
    AUTO(named_export_rows, exports);
    AUTO_INTEGERS(homes);

    if (!!home + !!option_text(options, "export") + !!option_text(options, "path") != 1)
        return lab_fail(lab, BAD_USAGE, "give one of --export, --home and --path");
    TRY(snapshot_begin(lab));
    TRY(filter_read(lab, options, &filter));
    TRY(read_times(lab, options, &filter));
    TRY(db_exports_once_named(lab, buffer_text(&filter.export), filter.until, &exports));
    TRY(filter.home_of ? integers_add(&homes, filter.home_of, &lab->error)
                       : db_login_holders(lab, home, &homes));
    if (home && !homes.count)
        return lab_fail(lab, UNKNOWN_USER,
                        "there has never been a user '%.100s'; `sparklab user list` shows them",
                        home);
    if (!exports.count && !homes.count)
        return lab_fail(lab, NOT_APPLICABLE, "%.200s is in no export and in no home",
                        option_text(options, "path"));
    EACH (export, &exports)
        if (filter.since < export->until)
            TRY(who_could(lab, (struct folder_period){export->id, 0, filter.since, export->until},
                          rows));
    EACH (id, &homes)
        TRY(who_could(lab, (struct folder_period){0, *id, filter.since, filter.until}, rows));
    return json_give(rows, &request->answer, &lab->error);
}
