/* One run of doctor: the hosts' answers, and what the checks make of them. */
#pragma once

#include "apply/survey.h"

#define CONTROLLER "controller"

/* From the best to the worst. */
enum grade {
    GRADE_OK,
    GRADE_SKIP,
    GRADE_WARN,
    GRADE_FAIL,
};

const char *grade_text(enum grade grade);

struct finding {
    const struct host *host; /* NULL for this machine */
    const char *check;
    enum grade grade;
    struct buffer detail;
    const char *fix;
};

/* The first failure sticks in `status`, so checks return nothing. */
struct checkup {
    spark_lab *lab;
    const struct model *model;
    surveys surveys; /* the servers come first */
    VECTOR(struct finding) findings;
    spark_status status;
};

/* One check of one host. */
struct exam {
    struct checkup *checkup;
    const struct survey *survey; /* NULL for this machine */
    const char *check;
};

/* Of several findings in one exam the worst are kept. `fix` must outlive the checkup. */
void exam_report(const struct exam *exam, enum grade grade, const char *fix, const char *format,
                 ...) PRINTF(4);
#define exam_ok(exam, ...) exam_report((exam), GRADE_OK, "", __VA_ARGS__)
#define exam_skip(exam, ...) exam_report((exam), GRADE_SKIP, "", __VA_ARGS__)
#define exam_warn(exam, fix, ...) exam_report((exam), GRADE_WARN, (fix), __VA_ARGS__)
#define exam_fail(exam, fix, ...) exam_report((exam), GRADE_FAIL, (fix), __VA_ARGS__)
/* Keeps a failure on this machine, and tells whether there was none. */
bool exam_try(const struct exam *exam, spark_status status);
int64_t exam_setting(const struct exam *exam, const char *key);

/* The first of these checks, a list ended by NULL, that the host has failed so far; or NULL. */
const char *first_failed(const struct checkup *checkup, const struct host *host,
                         const char *const *checks);
#define FAILED_ANY(checkup, host, ...)                                                             \
    first_failed((checkup), (host), (const char *const[]){__VA_ARGS__, NULL})
/* The server that the node mounts from at this address, or NULL. */
const struct survey *server_at(const struct exam *exam, const char *target);
/*
 * One fault is named once. If an earlier finding about the node or the server explains why the node
 * cannot use this target, the exam is skipped with that reason.
 */
bool exam_skip_if_explained(const struct exam *exam, const char *target);

/* Counts how often each value was seen. */
struct vote {
    json_t *counts;
    size_t voters;
    size_t most;
    const char *winner; /* of equals, the one that was seen first; "" without any */
};

void vote_cast(const struct exam *exam, struct vote *vote, const char *value);
void vote_free(struct vote *vote);
#define AUTO_VOTE(name) CLEANUP(vote_free) struct vote name = {.winner = ""}

/* check_directory.c */
void check_directory(struct checkup *checkup);
void check_kerberos(struct checkup *checkup);
void check_own_clock(struct checkup *checkup);
/* check_host.c */
void check_ssh(const struct exam *exam);
void check_applied(const struct exam *exam);
void check_clock(const struct exam *exam);
void check_uids(const struct exam *exam);
void check_keytab(const struct exam *exam);
void check_clones(const struct exam *exam);
void check_admins(const struct exam *exam);
/* check_link.c */
void check_link(const struct exam *exam);
void check_link_speed(const struct exam *exam);
void check_mtu(const struct exam *exam);
void check_path_mtu(const struct exam *exam);
void check_rdma(const struct exam *exam);
void check_alike(const struct exam *exam);
void check_pcie(const struct exam *exam);
void check_numa(const struct exam *exam);
/* check_server.c */
void check_nfs(const struct exam *exam);
void check_rdma_listener(const struct exam *exam);
void check_threads(const struct exam *exam);
void check_space(const struct exam *exam);
void check_quotas(const struct exam *exam);
void check_foreign_exports(const struct exam *exam);
void check_balance(const struct exam *exam);
/* check_mounts.c */
void check_reach(const struct exam *exam);
void check_mounts(const struct exam *exam);
void check_transport(const struct exam *exam);
/* check_gds.c */
void check_gds(const struct exam *exam);
void check_cufile(const struct exam *exam);
