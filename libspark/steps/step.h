/* One thing that a host's executor is asked to tell or to do, and its answer. */
#pragma once

#include "base/vector.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct field {
    char *text; /* always terminated, but it may hold NUL bytes */
    size_t length;
    bool is_content; /* which may be long or secret, and so is never shown */
};

typedef VECTOR(struct field) fields;

spark_status fields_add(fields *list, const void *bytes, size_t length, struct error *error);
/* Adds a zeroed block, with room for one item more, which is wiped with the list. Or NULL. */
void *fields_allocate(fields *list, size_t count, size_t size);
/* "" past the last. */
const char *field_at(const fields *list, size_t index);
void fields_free(fields *list);
#define AUTO_FIELDS(name) CLEANUP(fields_free) fields name = {0}

enum step_kind {
    STEP_ACTION,
    /* These stay on the controller, and count when the steps before them are done. */
    STEP_CHANGE,
    STEP_NOTE,
    STEP_MILESTONE,
    STEP_LOOK_AGAIN,
};

enum step_outcome {
    STEP_WAITING,
    STEP_DONE,
    STEP_FAILED, /* for these two, the answer is the cause */
    STEP_LATE,
};

struct plan;
struct step;
/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers */
typedef VECTOR(struct step *) steps;

struct step {
    enum step_kind kind;
    const char *type; /* MODULE_NAME, a function of templates/executor/MODULE.pl */
    fields words;
    const char *text; /* of an action, what follows "cannot" if it fails */

    /* A planner may set these. */
    int64_t seconds;  /* its deadline; 0 is ssh.timeout */
    bool may_fail;    /* the run goes on as if it had not, unless it is late */
    bool is_repeated; /* until it succeeds, or its deadline has come */
    /*
     * Judges the answer, whatever the outcome, before any later step is sent. Gives NULL, or the
     * problem as a sentence. It may ask for no facts.
     */
    const char *(*judge)(struct plan *plan, const struct step *step, void *data);
    void *data;

    enum step_outcome outcome;
    fields answer;

    const char *topic, *key;
    size_t stage;
    const steps *fallback;
};

void step_free(struct step *step);
void steps_free(steps *list);
/* Appends its type and words as one line, without any content. */
void step_describe(const struct step *step, struct buffer *out);
