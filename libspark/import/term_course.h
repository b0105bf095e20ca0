/* The keys of a [course NAME] section. */
#pragma once

#include "import/heading.h"
#include "import/term_file.h"

enum course_key {
    COURSE_KEY_ROSTER,
    COURSE_KEY_COLUMN,
    COURSE_KEY_MAP,
    COURSE_KEY_LDAP,
    COURSE_KEY_STAFF,
    COURSE_KEY_POOLS,
    COURSE_KEY_QUOTA,
    COURSE_KEY_DATASETS,
    COURSE_KEY_ASSIGN,
    COURSE_KEY_SUDO,
    COURSE_KEY_COUNT,
};

extern const struct heading course_keys[];

/* Takes each key at most once. Paths start in the folder of `term_path`. */
MUST_USE spark_status term_course_set(struct term_course *course, enum course_key key,
                                      const char *value, const char *term_path,
                                      struct error *error);
/* Refuses keys that contradict each other. */
MUST_USE spark_status term_course_check(const struct term_course *course, struct error *error);
void term_course_free(struct term_course *course);
