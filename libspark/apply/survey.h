/* What hosts say of themselves, for doctor and metrics. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

struct survey {
    const struct host *host;
    const struct server *server; /* one of these two is NULL */
    const struct node *node;
    char *failure; /* why there is no answer, or NULL */
    json_t *facts; /* by name, an array of objects whose values are strings */
    strings accounts;
    /* How far its clock is at least ahead of this machine's; negative when it is behind. */
    int64_t skew_ms;
    bool may_lag; /* it may be behind by more than doctor.max_skew, or only have answered late */
};

typedef VECTOR(struct survey) surveys;

/* The statuses of commands in facts. */
enum {
    TIMED_OUT = 124,
    NOT_INSTALLED = 127,
};

enum survey_kind {
    SURVEY_CHECKS,
    SURVEY_COUNTERS,
};

/* Asks every server, and these nodes (NULL for all that are in service), side by side. */
MUST_USE spark_status surveys_take(spark_lab *lab, const struct model *model,
                                   const integers *node_ids, enum survey_kind kind, surveys *list);
void surveys_free(surveys *list);
#define AUTO_SURVEYS(name) CLEANUP(surveys_free) surveys name = {0}

/* The users whose uid a host is asked for: a sample, as positions in model.users. */
MUST_USE spark_status survey_sample(spark_lab *lab, const struct bitset *users, integers *sample);

/* Makes the object for survey.facts from lines of "NAME KEY=VALUE... text=ANYTHING". */
MUST_USE spark_status facts_parse(const strings *lines, json_t **facts, struct error *error);
/* The first fact of a name, or NULL. */
const json_t *fact_named(const struct survey *survey, const char *name);
/* The first one with this value under the key, or NULL. */
const json_t *fact_where(const struct survey *survey, const char *name, const char *key,
                         const char *value);
/* -1 for a value that is missing, or no number. */
double fact_number(const json_t *fact, const char *key);

/* Loops over the elements of a JSON array, which may be NULL. */
#define EACH_JSON(item, array)                                                                     \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                   \
        for (json_t * (item); ((item) = json_array_get((array), item##_index)); item##_index++)
#define EACH_FACT(fact, survey, name) EACH_JSON (fact, json_object_get((survey)->facts, (name)))
