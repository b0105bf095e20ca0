#include "command/members.h"

#include "store/lookup.h"

enum {
    LEFT_OUT = -1 /* in place of a user's id, so that a conflict is told only once */
};

spark_status find_plain_group(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(find_group(lab, name, id));
    if (*id == GROUP_EVERYONE)
        return lab_fail(
            lab, NOT_APPLICABLE,
            "the group everyone is built in and holds all active users; only its pools, quota and grants can change");
    return SPARK_OK;
}

spark_status group_ensure(spark_lab *lab, const char *name, struct group_row *group)
{
    int64_t id;

    TRY(check_name("group", name, &lab->error));
    TRY(db_group_add(lab, name));
    TRY(find_plain_group(lab, name, &id));
    return db_group(lab, id, group);
}

static spark_status list_logins(spark_lab *lab, const integers *ids, strings *logins)
{
    AUTO(user_row, user);

    EACH (id, ids) {
        TRY(db_user(lab, *id, &user));
        TRY(strings_add(logins, user.login, &lab->error));
    }
    return SPARK_OK;
}

spark_status members_report_kept(const struct sources *sources, const integers *kept,
                                 const char *place, const char *why, ...)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(what);
    va_list arguments;

    buffer_printf(&what, "these stay in %s, since ", place);
    va_start(arguments, why);
    buffer_vprintf(&what, why, arguments);
    va_end(arguments);
    TRY(list_logins(sources->lab, kept, &logins));
    sources_report(
        sources, &logins, buffer_text(&what),
        "mend that, or take out those who have left with `sparklab group remove-member` or `user remove`");
    return buffer_check(&what, &sources->lab->error);
}

spark_status members_check_limit(const struct sources *sources, const char *place,
                                 const integers *leaving, size_t total, bool source_is_empty)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(what);
    AUTO_BUFFER(list);

    if (removal_is_allowed(&sources->limit, leaving->count, total, source_is_empty))
        return SPARK_OK;
    buffer_printf(&what, "these would leave %s", place);
    TRY(list_logins(sources->lab, leaving, &logins));
    abridge_logins(sources->lab, &logins, buffer_text(&what), &list);
    return lab_fail(
        sources->lab, REMOVAL_LIMIT,
        "%zu of %zu would leave %s, so it is left as it was (%s); if that is right, run this again with --max-removals %zu",
        leaving->count, total, place, buffer_text(&list), leaving->count);
}

static spark_status find_leavers(const struct sources *sources, const struct search_result *found,
                                 const struct directory_group *listed, const char *name,
                                 const integers *unlisted, integers *leaving)
{
    AUTO(user_row, user);
    AUTO_INTEGERS(unusable);
    AUTO_INTEGERS(hidden);
    integers *lists[] = {
        [ABSENCE_LEFT] = leaving, [ABSENCE_UNUSABLE] = &unusable, [ABSENCE_HIDDEN] = &hidden};

    EACH (id, unlisted) {
        TRY(db_user(sources->lab, *id, &user));
        enum absence cause = absence_cause(
            found, listed, user.directory_id ? user.directory_id : "", &sources->limit);
        TRY(integers_add(lists[cause], *id, &sources->lab->error));
    }
    TRY(members_report_kept(sources, &unusable, name, "their entries cannot be used"));
    if (listed->gap == GAP_ENTRY && !sources->limit.is_explicit)
        return members_report_kept(
            sources, &hidden, name,
            "the directory does not show %s, unless --max-removals %zu lets them go",
            listed->unread, hidden.count);
    return members_report_kept(sources, &hidden, name, "the directory does not show %s",
                               listed->unread);
}

static spark_status add_newcomer(spark_lab *lab, const struct person *person, int64_t group_id,
                                 int64_t *id)
{
    AUTO(conflict_row, conflict);
    AUTO(user_row, user);

    if (person->state_is_unknown || *id == LEFT_OUT)
        return SPARK_OK;
    if (!*id)
        TRY(person_take(lab, person, id, &conflict));
    if (!*id) {
        if (!conflict.is_accepted)
            lab_warn(lab, "%s", conflict.advice);
        *id = LEFT_OUT;
        return SPARK_OK;
    }
    TRY(db_user(lab, *id, &user));
    if (user.removed)
        return SPARK_OK;
    return membership_open(lab, &(struct membership){group_id, *id, "directory", "member", 0});
}

spark_status members_follow_directory(const struct sources *sources,
                                      const struct search_result *found, integers *user_ids,
                                      const struct directory_group *listed,
                                      const struct group_row *group)
{
    spark_lab *lab = sources->lab;
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(unlisted);
    AUTO_INTEGERS(leaving);

    TRY(db_members_from(lab, group->id, "directory", &present));
    EACH (position, &listed->members)
        TRY(integers_add(&staying, user_ids->items[*position], &lab->error));
    TRY(integers_without(&present, &staying, &unlisted, &lab->error));
    TRY(find_leavers(sources, found, listed, group->name, &unlisted, &leaving));
    TRY(members_check_limit(sources, group->name, &leaving, present.count, !staying.count));
    EACH (id, &leaving)
        TRY(memberships_close(lab, group->id, *id, "directory"));
    EACH (position, &listed->members)
        if (!integers_search(&present, user_ids->items[*position]))
            TRY(add_newcomer(lab, &found->people.items[*position], group->id,
                             &user_ids->items[*position]));
    return SPARK_OK;
}
