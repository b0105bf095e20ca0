#include "command/unread.h"

#include "base/vector.h"
#include "store/change.h"

enum {
    NAMES_SHOWN = 12 /* in the error, which several groups may have to share */
};

static spark_status report(spark_lab *lab, strings *logins, const char *what, const char *remedy)
{
    AUTO_BUFFER(list);
    AUTO_BUFFER(whole_list);

    if (!logins->count)
        return SPARK_OK;
    strings_sort_unique(logins);
    strings_abridge(logins, " ", NAMES_SHOWN, &list);
    strings_join(logins, " ", &whole_list);
    TRY(buffer_check(&list, &lab->error));
    TRY(buffer_check(&whole_list, &lab->error));
    if (logins->count > NAMES_SHOWN)
        lab_warn(lab, "%s: %s", what, buffer_text(&whole_list));
    effects_fail(&lab->effects, SPARK_MISMATCH, "%s (%s); %s", what, buffer_text(&list), remedy);
    return SPARK_OK;
}

spark_status unread_report(spark_lab *lab, const struct search_result *census)
{
    AUTO_STRINGS(states);
    AUTO_STRINGS(details);
    AUTO_STRINGS(logins);

    EACH (person, &census->people) {
        if (person->state_is_unknown)
            TRY(strings_add(&states, person->login, &lab->error));
        if (person->keys_are_unknown || person->email_is_unknown)
            TRY(strings_add(&details, person->login, &lab->error));
        if (*person->first_login)
            TRY(strings_addf(&logins, &lab->error, "%s=%s", person->login, person->first_login));
    }
    TRY(report(
        lab, &states,
        "the directory does not say whether these are disabled, so they stay as they are and join nothing",
        census->state_remedy));
    TRY(report(
        lab, &details,
        "the directory hides the SSH keys or mail addresses of these, so the known ones stay",
        "ask for the right to read those attributes"));
    return report(lab, &logins,
                  "these keep their logins, though the directory now lists another first",
                  "SSSD takes the first, so have the order put back, or one of them removed there");
}

spark_status unread_hold(spark_lab *lab, const integers *held, const char *place, const char *why)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(what);

    EACH (id, held)
        TRY(db_strings(lab, &logins, "SELECT login FROM users WHERE id = ?", *id));
    buffer_printf(&what, "these stay in %s, since %s", place, why);
    TRY(buffer_check(&what, &lab->error));
    return report(
        lab, &logins, what.data,
        "mend that, or take out those who have left with `sparklab group remove-member` or `user remove`");
}

spark_status unread_keep_members(spark_lab *lab, const struct search_result *census,
                                 const struct directory_group *group, int64_t group_id,
                                 const struct brake *brake, const integers *present,
                                 integers *staying)
{
    AUTO_INTEGERS(unusable);
    AUTO_INTEGERS(hidden);
    AUTO_BUFFER(name);
    AUTO_BUFFER(why);

    EACH (user, present) {
        AUTO_BUFFER(id);
        if (integers_search(staying, *user))
            continue;
        TRY(db_text(lab, &id, "SELECT directory_id FROM users WHERE id = ?", *user));
        bool is_found = search_result_find(census, buffer_text(&id));
        if (!is_found && strings_contain(&census->unusable, buffer_text(&id)))
            TRY(integers_add(&unusable, *user, &lab->error));
        else if (group->gap == GAP_GROUPS || (group->gap == GAP_ENTRY && !brake->is_explicit) ||
                 (group->lacks_people && !is_found &&
                  !strings_contain(&census->disabled, buffer_text(&id))))
            TRY(integers_add(&hidden, *user, &lab->error));
    }
    EACH (user, &unusable)
        TRY(integers_add(staying, *user, &lab->error));
    EACH (user, &hidden)
        TRY(integers_add(staying, *user, &lab->error));
    integers_sort_unique(staying);
    TRY(db_text(lab, &name, "SELECT name FROM groups WHERE id = ?", group_id));
    buffer_printf(&why, "the directory does not show %s", group->unread);
    if (group->gap == GAP_ENTRY && !brake->is_explicit)
        buffer_printf(&why, ", unless --max-removals %zu lets them go", hidden.count);
    TRY(buffer_check(&why, &lab->error));
    TRY(unread_hold(lab, &unusable, buffer_text(&name), "their entries cannot be used"));
    return unread_hold(lab, &hidden, buffer_text(&name), why.data);
}
