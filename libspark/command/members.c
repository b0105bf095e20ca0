#include "command/members.h"

enum {
    LEFT_OUT = -1 /* in place of a user's id, so that a conflict is told only once */
};

spark_status members_unlisted(spark_lab *lab, const integers *present, const integers *listed,
                              integers *unlisted)
{
    EACH (id, present)
        if (!integers_search(listed, *id))
            TRY(integers_add(unlisted, *id, &lab->error));
    return SPARK_OK;
}

static spark_status list_logins(spark_lab *lab, const integers *ids, const struct buffer *what,
                                struct buffer *list)
{
    AUTO(user_row, user);
    AUTO_STRINGS(logins);

    EACH (id, ids) {
        TRY(db_user(lab, *id, &user));
        TRY(strings_add(&logins, user.login, &lab->error));
    }
    abridge_logins(lab, &logins, buffer_text(what), list);
    return buffer_check(what, &lab->error);
}

spark_status members_report_kept(const struct sources *sources, const integers *kept,
                                 const char *place, const char *why, ...)
{
    AUTO_BUFFER(what);
    AUTO_BUFFER(list);
    va_list arguments;

    if (!kept->count)
        return SPARK_OK;
    buffer_printf(&what, "these stay in %s, since ", place);
    va_start(arguments, why);
    buffer_vprintf(&what, why, arguments);
    va_end(arguments);
    TRY(list_logins(sources->lab, kept, &what, &list));
    effects_fail(
        sources->effects, PARTLY_READ,
        "%s (%s); mend that, or take out those who have left with `sparklab group remove-member` or `user remove`",
        buffer_text(&what), buffer_text(&list));
    return SPARK_OK;
}

spark_status members_check_limit(const struct sources *sources, const char *place,
                                 const integers *leaving, size_t total, bool source_is_empty)
{
    AUTO_BUFFER(what);
    AUTO_BUFFER(list);

    if (removal_is_allowed(&sources->limit, leaving->count, total, source_is_empty))
        return SPARK_OK;
    buffer_printf(&what, "these would leave %s", place);
    TRY(list_logins(sources->lab, leaving, &what, &list));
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
    AUTO(conflict, conflict);
    AUTO(user_row, user);

    if (person->state_is_unknown || *id == LEFT_OUT)
        return SPARK_OK;
    if (!*id)
        TRY(person_take(lab, person, id, &conflict));
    if (!*id) {
        if (!conflict.is_accepted)
            lab_warn(lab, "%s", buffer_text(&conflict.sentence));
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
    integers_sort_unique(&staying);
    TRY(members_unlisted(lab, &present, &staying, &unlisted));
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
