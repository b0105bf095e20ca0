#include "policy/namesakes.h"

#include <strings.h>

#include "import/heading.h"

#define NAME_SEPARATORS " ,-"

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
