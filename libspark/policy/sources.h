/* How far a roster or the directory is believed: on who has left, and on who is who. */
#pragma once

#include "base/limit.h"
#include "directory/directory.h"
#include "store/users.sql.h"

/* A source that suddenly lacks many people is more likely wrong than right. */
struct removal_limit {
    struct limit most;
    bool is_explicit; /* given for this run, by someone who has seen the list */
};

bool removal_is_allowed(const struct removal_limit *limit, size_t leaving, size_t total,
                        bool source_is_empty);

enum absence {
    ABSENCE_LEFT,
    ABSENCE_UNUSABLE, /* their entry was passed over, so they stay */
    ABSENCE_HIDDEN,   /* they may be in a part that could not be read, so they stay */
};

/* Why a group does not list a person, whom the search must have asked for. */
enum absence absence_cause(const struct search_result *found, const struct directory_group *group,
                           const char *directory_id, const struct removal_limit *limit);

/* Without a directory, only the login tells people apart, and a registrar may reuse one. */
bool roster_names_another(const struct user_row *user, const char *name, const char *email);
/* A local user's name shares no word with the person's, and no mail address says otherwise. */
spark_status directory_names_another(const struct user_row *user, const struct person *person,
                                     bool *is_other, struct error *error);
