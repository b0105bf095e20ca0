#include "command/removal_limit.h"

#include "base/vector.h"
#include "store/common.h"

enum {
    NAMES_SHOWN = 12 /* in the error, which several groups may have to share */
};

spark_status brake_read(spark_lab *lab, const spark_option *options, struct brake *brake)
{
    brake->is_explicit = option_text(options, "max-removals");
    return limit_parse(option_or(options, "max-removals", lab_setting(lab, "sync.max_removals")),
                       &brake->limit, &lab->error);
}

static bool allows(const struct brake *brake, size_t count, size_t total, bool source_is_empty)
{
    if (!count)
        return true;
    if (!brake->is_explicit && source_is_empty)
        return false;
    /* One person is a large share of a small class, and no sign of trouble. */
    if (!brake->is_explicit && count == 1 && brake->limit.value)
        return true;
    return limit_allows(&brake->limit, (int64_t)count, (int64_t)total);
}

spark_status brake_check(spark_lab *lab, const struct brake *brake, const char *place,
                         const integers *leaving, size_t total, bool source_is_empty)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(list);
    AUTO_BUFFER(whole_list);

    if (allows(brake, leaving->count, total, source_is_empty))
        return SPARK_OK;
    EACH (id, leaving)
        TRY(db_strings(lab, &logins, "SELECT login FROM users WHERE id = ?", *id));
    strings_sort_unique(&logins);
    strings_abridge(&logins, " ", NAMES_SHOWN, &list);
    if (logins.count > NAMES_SHOWN) {
        strings_join(&logins, " ", &whole_list);
        lab_warn(lab, "these would leave %s: %s", place, buffer_text(&whole_list));
    }
    return lab_fail(
        lab, SPARK_REFUSED,
        "%zu of %zu would leave %s, so it is left as it was (%s); if that is right, run this again with --max-removals %zu",
        leaving->count, total, place, buffer_text(&list), leaving->count);
}

spark_status brake_check_group(spark_lab *lab, const struct brake *brake, int64_t group_id,
                               const integers *present, const integers *staying,
                               bool source_is_empty, integers *leaving)
{
    AUTO_BUFFER(name);

    EACH (id, present)
        if (!integers_search(staying, *id))
            TRY(integers_add(leaving, *id, &lab->error));
    TRY(db_text(lab, &name, "SELECT name FROM groups WHERE id = ?", group_id));
    return brake_check(lab, brake, buffer_text(&name), leaving, present->count, source_is_empty);
}

spark_status members_from_source(spark_lab *lab, int64_t group_id, const char *source,
                                 integers *ids)
{
    return db_integers(lab, ids,
                       "SELECT user_id FROM memberships WHERE group_id = ? AND source = ? AND " OPEN
                       " ORDER BY 1",
                       group_id, source);
}
