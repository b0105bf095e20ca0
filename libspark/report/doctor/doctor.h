/* One run of doctor: the hosts' facts, and what the checks make of them. */
#pragma once

#include "apply/observations.h"

/* The first failure sticks in `status`, so checks return nothing. */
struct doctor {
    spark_lab *lab;
    struct model model;
    struct lab_facts hosts;
    findings findings;
    spark_status status;
};

/* One check of one host. */
struct check {
    struct doctor *doctor;
    spark_lab *lab;
    const struct model *model;
    const char *name;
    const struct host_facts *facts; /* NULL for this machine */
};
#define own_check(doctor, name)                                                                    \
    ((struct check){(doctor), (doctor)->lab, &(doctor)->model, (name), NULL})

/* Of several findings in one check the worst are kept. `fix` must outlive the run. */
void mark(const struct check *check, enum grade grade, const char *fix, const char *format, ...)
    PRINTF(4);
#define mark_ok(check, ...) mark((check), GRADE_OK, "", __VA_ARGS__)
#define mark_skip(check, ...) mark((check), GRADE_SKIP, "", __VA_ARGS__)
#define mark_warn(check, fix, ...) mark((check), GRADE_WARN, (fix), __VA_ARGS__)
#define mark_fail(check, fix, ...) mark((check), GRADE_FAIL, (fix), __VA_ARGS__)
/* Keeps a failure on this machine, and tells whether there was none. */
bool doctor_try(const struct check *check, spark_status status);
#define doctor_setting(check, key) setting_number((check)->lab->settings, (key))

/* The first of these checks, given as "link|mtu", that the host has failed so far; or NULL. */
const char *failed_check(const struct doctor *doctor, const struct host *host, const char *names);
/* The server that the node mounts from at this address, or NULL. */
const struct host_facts *server_at(const struct check *check, const char *target);
/* Skips the check if an earlier finding about the node or this target's server explains a fault. */
bool skip_if_explained(const struct check *check, const char *target);
bool wants_rdma(const struct model *model, const struct host_facts *facts);

void check_directory(struct doctor *doctor);
void check_kerberos(struct doctor *doctor);
void check_own_clock(struct doctor *doctor);

typedef void check_fn(const struct check *check);
check_fn check_ssh, check_applied, check_clock, check_uids, check_keytab, check_clones,
    check_admins, check_security, check_tickets, check_logins;
check_fn check_link, check_link_speed, check_mtu, check_path_mtu, check_rdma, check_pfc, check_ecn,
    check_dscp, check_pcie, check_numa;
check_fn check_nfs, check_rdma_listener, check_threads, check_space, check_quotas,
    check_foreign_exports, check_balance;
check_fn check_snapshots, check_backup, check_deadlines;
check_fn check_reach, check_fstab, check_mounts, check_transport, check_gds, check_cufile;
