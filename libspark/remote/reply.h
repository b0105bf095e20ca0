/* What a host's script answered. A host can say anything, so all of it is bounded and checked. */
#pragma once

#include "base/vector.h"
#include "remote/remote.h"

struct reply {
    bool ended;      /* the script ran to its end */
    strings changes; /* each "TOPIC TEXT" */
    strings problems;
    strings notes;
    strings accounts;  /* each "LOGIN UID PRIVILEGED" */
    strings facts;     /* each "NAME VALUE" */
    strings confirmed; /* steps that are done, even if others had problems */
    strings ahead;     /* the host's stamp, when it has seen newer records than these */
    strings cleared;   /* the hand-over that the node confirms */
    struct buffer diff;
};

spark_status reply_parse(const struct remote_job *job, struct reply *reply, struct error *error);
void reply_free(struct reply *reply);
/* The first value of a fact; NULL when it is missing or empty. */
const char *reply_fact(const struct reply *reply, const char *name);
spark_status reply_facts(const struct reply *reply, const char *name, strings *values,
                         struct error *error);
/* Reads the numbers between spaces that a reported text starts with. The text may be NULL. */
bool parse_reported_numbers(const char *text, int64_t *numbers, size_t count);

/* "unreachable", "refused" or "failed", with the cause in `detail`; NULL when all went well. */
const char *reply_failure(const struct remote_job *job, const struct reply *reply,
                          struct buffer *detail);
