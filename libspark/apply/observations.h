/* What was last seen of the lab. It gives no access, so it is kept without a journal entry. */
#pragma once

#include "apply/host_facts.h"
#include "apply/usage.h"
#include "store/change.h"

/* If the caller may write, makes the call in the open change or in a transaction of its own. */
#define observations_keep(lab, call)                                                               \
    (!(lab)->writable                     ? SPARK_OK                                               \
     : change_is_open(lab)                ? (call)                                                 \
     : change_begin_note(lab) == SPARK_OK ? observations_end((lab), (call))                        \
                                          : observations_end((lab), SPARK_FAILED))
spark_status observations_end(spark_lab *lab, spark_status status);

/* From the best to the worst. */
enum grade {
    GRADE_OK,
    GRADE_SKIP,
    GRADE_WARN,
    GRADE_FAIL,
};

const char *grade_text(enum grade grade);

/* The result of one of doctor's checks. */
struct finding {
    const struct host *host; /* NULL for this machine */
    const char *check;
    enum grade grade;
    struct buffer detail;
    const char *fix;
};
typedef VECTOR(struct finding) findings;

/* Keeps which hosts did not answer, and replaces their findings unless `found` is NULL. */
spark_status observe_hosts(spark_lab *lab, const struct lab_facts *hosts, const findings *found);
#define folder_name(folder) ((folder)->user ? (folder)->user->login : (folder)->export->name)
/* Of whichever limit is nearer. -1 when there is none, or the use is not known. */
int64_t percent_full(const struct usage *folder);
/* Keeps each server's room, and its folders that are close to a limit, for `status`. */
spark_status observe_usage(spark_lab *lab, const struct usage_report *report);
/* Outside any transaction: refresh_job_results() for the servers that have answered. */
void refresh_results(spark_lab *lab, const struct lab_facts *hosts);
