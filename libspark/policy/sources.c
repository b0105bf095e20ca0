#include "policy/sources.h"

#include <strings.h>

#include "import/heading.h"

#define NAME_SEPARATORS " ,-"

bool removal_is_allowed(const struct removal_limit *limit, size_t leaving, size_t total,
                        bool source_is_empty)
{
    if (!leaving)
        return true;
    if (!limit->is_explicit && source_is_empty)
        return false;
    /* One person is a large share of a small class, and no sign of an error. */
    if (!limit->is_explicit && leaving == 1 && limit->most.value)
        return true;
    return limit_allows(&limit->most, (int64_t)leaving, (int64_t)total);
}

enum absence absence_cause(const struct search_result *found, const struct directory_group *group,
                           const char *directory_id, const struct removal_limit *limit)
{
    bool is_found = search_result_find(found, directory_id);

    if (!is_found && strings_contain(&found->unusable, directory_id))
        return ABSENCE_UNUSABLE;
    /* An explicit limit says that an entry which is not shown is no hidden group. */
    if (group->gap == GAP_GROUPS || (group->gap == GAP_ENTRY && !limit->is_explicit))
        return ABSENCE_HIDDEN;
    if (group->lacks_people && !is_found && !strings_contain(&found->disabled, directory_id))
        return ABSENCE_HIDDEN;
    return ABSENCE_LEFT;
}

static bool contradicts(const char *ours, const char *theirs)
{
    return *ours && *theirs && strcasecmp(ours, theirs) != 0;
}

bool roster_names_another(const struct user_row *user, const char *name, const char *email)
{
    bool has_left = streq(user->state, "removed") || streq(user->state, "archived");

    /* No roster brings back someone who was removed by hand. */
    return has_left && !user->removed &&
           (contradicts(user->name, name) || contradicts(user->email, email));
}

spark_status directory_names_another(const struct user_row *user, const struct person *person,
                                     bool *is_other, struct error *error)
{
    AUTO_STRINGS(our_words);
    AUTO_STRINGS(their_words);

    *is_other = *user->name && *person->name &&
                (!*user->email || strcasecmp(user->email, person->email) != 0);
    TRY(strings_split(&our_words, user->name, NAME_SEPARATORS, error));
    TRY(strings_split(&their_words, person->name, NAME_SEPARATORS, error));
    EACH (our, &our_words)
        EACH (their, &their_words)
            *is_other &= !same_word(*our, *their);
    return SPARK_OK;
}
