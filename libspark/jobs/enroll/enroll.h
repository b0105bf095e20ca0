/* The first contact with servers and nodes, made with the administrator's own credentials. */
#pragma once

#include "apply/execution.h"
#include "base/digest.h"
#include "plan/enrollment.h"
#include "store/lab.h"
#include "store/model.h"

/* How the first login gets to a host. See login.h. */
struct ssh_route {
    struct remote_job by_address, by_name, known_keys; /* ask the person's own ssh */
    strings config;
    const char *destination; /* by which their config knows the host; NULL for its address */
    struct buffer proxy, proxy_user;
    bool needs_questions; /* it has refused the keys that need none */
    bool got_password;
    struct buffer locked_key; /* the first whose passphrase was needed */
};

struct enrollment {
    /* Set by the caller: id, name, address, port, ssh_user and host_key, as far as recorded. */
    struct host host;

    const char *failure; /* NULL when it worked; else a result, with the cause in `detail` */
    struct buffer detail;
    struct ssh_route route;
    struct execution execution;
    struct first_look look;
    struct buffer managers;
    struct management management;
    bool is_contacted;   /* in the latest round */
    bool starts_over;    /* as the person, since sparklab's own account no longer lets it in */
    bool refuses_key;    /* sparklab's own */
    struct buffer cause; /* of the failure, while what was done is taken back */
    char new_machine[RANDOM_ID_SIZE];
    struct buffer new_key, ssh_user;   /* hold what `host` points at afterwards */
    char machine_id[DIGEST_TEXT_SIZE]; /* of a node, once it has been renewed */
    const struct enroll_run *run;
};

typedef VECTOR(struct enrollment) enrollments;
void enrollments_free(enrollments *list);
#define AUTO_ENROLLMENTS(name) CLEANUP(enrollments_free) enrollments name = {0}

/*
 * Works on all hosts side by side, and changes no record. `role` has the part of the order
 * that is for a node or a server. Fails only for bad options; each host has its own outcome.
 */
spark_status enroll_hosts(spark_lab *lab, struct enrollment_order role, enrollments *list,
                          const spark_option *options);
/* Logs in afresh with sparklab's key, to each that has worked so far. That may set its failure. */
spark_status prove_enrollments(spark_lab *lab, enrollments *list);

/* Pauses before another try at a host that has hung up. The deadline starts as 0. */
spark_status wait_out_penalty(spark_lab *lab, const struct host *host, int64_t *deadline,
                              bool *tries_again);

/* By the last execution. */
bool did_not_start(const struct enrollment *enrollment);
bool sudo_wants_terminal(const struct enrollment *enrollment);
bool sudo_wants_password(const struct enrollment *enrollment);
/* Prepares the execution, and the rules that will spare sudo all that from then on. */
spark_status prepare_for_sudo(spark_lab *lab, struct enrollment *enrollment, const char *password);
/* Adds the way out to the detail, if the login worked and the executor did not start. */
void advise_on_sudo(struct enrollment *enrollment);

/* Records what is common to servers and nodes, for a host that was enrolled. */
spark_status record_enrollment(spark_lab *lab, struct effects *effects,
                               const struct enrollment *enrollment);

/* Makes the first contact, and renews cloned host keys and machine-ids. */
spark_status nodes_contact(spark_lab *lab, enrollments *list, const spark_option *options);
/* Starts a change if none is open. A node that must be refused gets its failure set instead. */
spark_status node_record_enrollment(spark_lab *lab, struct effects *effects,
                                    struct enrollment *enrollment, bool reinstalled);

/*
 * Gives new host keys and machine-ids to the nodes that share theirs with another host. Since that
 * cannot be undone, it commits what it has done to nodes that were enrolled before.
 */
spark_status renew_clones(spark_lab *lab, enrollments *list);

/*
 * Makes the first contact, which changes no record; `list` gets its one entry. `backend` is NULL to
 * detect it. Symbolic links in `root` are resolved.
 */
spark_status server_contact(spark_lab *lab, const struct host *host, const char *backend,
                            struct buffer *root, const spark_option *options, enrollments *list);
spark_status server_record_contact(spark_lab *lab, struct effects *effects,
                                   const struct enrollment *enrollment);
/* Checks --address, and appends those of --target. */
spark_status server_read_addresses(spark_lab *lab, const spark_option *options, strings *targets);
/* Makes these, each ADDRESS/PREFIX, the server's only targets. */
spark_status server_set_targets(spark_lab *lab, int64_t id, const strings *targets);
