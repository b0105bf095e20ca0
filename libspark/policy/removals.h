/* When the absence of a member from a roster or a directory group takes them out of the group. */
#pragma once

#include "base/limit.h"
#include "directory/directory.h"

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
