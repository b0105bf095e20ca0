/*
 * libspark: runs a lab of NVIDIA DGX Sparks on central NFS storage.
 *
 * The library never prints and never exits. One handle serves one thread.
 *
 * Failure.  A function that can fail returns a spark_status, and spark_message() then says what
 *           failed, why, and what to do about it.
 * Ownership.  Arguments stay the caller's and are not kept. A `char **json` receives text that the
 *           caller releases with free(), or NULL when there is nothing to tell.
 * Options.  `options` is NULL or an array ended by an entry without a name. Names and values are
 *           those of the command line, without the dashes; a flag's value is NULL. A name that the
 *           function does not know is SPARK_INVALID.
 * Lists.    `logins` ends with NULL. `hosts` is a host list: "spark[01-08],@gpu".
 * Changes.  Functions that change the records join one transaction, which spark_commit() ends.
 *           After one of them has failed, the transaction can only be rolled back.
 */
#ifndef SPARK_H
#define SPARK_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Failures are classed by their remedy. The values are sparklab's exit codes. */
typedef enum spark_status {
    SPARK_OK = 0,
    SPARK_FAILED = 1,   /* something outside went wrong */
    SPARK_INVALID = 2,  /* bad input; nothing changed */
    SPARK_MISMATCH = 3, /* the lab does not match the records */
    SPARK_REFUSED = 4,  /* a safety rule said no; what was refused is unchanged */
} spark_status;

typedef struct spark_lab spark_lab;

typedef struct spark_option {
    const char *name;
    const char *value;
} spark_option;

/* The handle */

const char *spark_version(void);
/*
 * Makes a handle for the lab with this configuration file; for NULL, $SPARKLAB_CONFIG or else
 * /etc/sparklab/sparklab.conf. Nothing is read yet. Returns NULL when memory ran out.
 */
spark_lab *spark_new(const char *config_path);
/* Rolls back what was not committed and releases the handle, which may be NULL. */
void spark_free(spark_lab *lab);
/* The last failure, safe for a terminal. It belongs to the handle and lasts until the next call. */
const char *spark_message(const spark_lab *lab);
/*
 * Writes the configuration, database and SSH key where they are missing, and starts a change that
 * says so in the journal. Options: state-dir.
 */
spark_status spark_init(spark_lab *lab, const spark_option *options);

typedef enum spark_notice {
    SPARK_NOTE,
    SPARK_WARNING,
} spark_notice;

typedef enum spark_question {
    SPARK_ASK_CONFIRM, /* the answer "yes" agrees */
    SPARK_ASK_SECRET,  /* the answer must not be shown */
} spark_question;

/* Texts are safe for a terminal and last for the call. A callback must not use the handle. */
typedef void (*spark_notice_fn)(void *data, spark_notice kind, const char *text);
typedef void (*spark_progress_fn)(void *data, const char *task, size_t done, size_t total);
/* Writes a terminated answer and returns 0, or returns -1 when there is none. */
typedef int (*spark_question_fn)(void *data, spark_question kind, const char *prompt, char *answer,
                                 size_t size);

void spark_on_notice(spark_lab *lab, spark_notice_fn callback, void *data);
void spark_on_progress(spark_lab *lab, spark_progress_fn callback, void *data);
void spark_on_question(spark_lab *lab, spark_question_fn callback, void *data);

/* Transactions */

/* Optional: says how the next commit goes. Options: reason, dry-run, no-apply, strict, yes. */
spark_status spark_begin(spark_lab *lab, const spark_option *options);
/*
 * Records the changes with their journal entries, then applies them to the hosts that they affect.
 * `json` gets an object with `changes`, `hosts` and `pending` whenever they were recorded, which
 * can be so even on failure: SPARK_MISMATCH says that a server (with strict, any host) lacks them.
 */
spark_status spark_commit(spark_lab *lab, char **json);
void spark_rollback(spark_lab *lab);

/* Settings. A key is "section.name". */

spark_status spark_config_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_config_get(spark_lab *lab, const char *key, const spark_option *options,
                              char **json);
/* A change. The empty value restores the default. */
spark_status spark_config_set(spark_lab *lab, const char *key, const char *value,
                              const spark_option *options);

/* The directory */

spark_status spark_directory_test(spark_lab *lab, const spark_option *options, char **json);
/*
 * A change: reads the directory into the records. When that fails or trips the brake, the rest (end
 * dates, disabled accounts, other groups) still goes ahead, and spark_commit() returns the failure.
 * Options: max-removals.
 */
spark_status spark_sync(spark_lab *lab, const spark_option *options);

/* The people whom a sync could not take in, and why. */
spark_status spark_directory_conflicts(spark_lab *lab, const spark_option *options, char **json);
/*
 * A change: matches the users of local identity with the directory's people, and asks. Options: to,
 * by, match, except, reown. With reown it commits on the way, and a second call resumes.
 */
spark_status spark_directory_migrate(spark_lab *lab, const spark_option *options);
/*
 * Gives the hosts new Kerberos keys at once, and starts a change that says so in the journal.
 * `hosts` is NULL for all. Options: before, drop-old, take-over.
 */
spark_status spark_keytab_rotate(spark_lab *lab, const char *hosts, const spark_option *options);
spark_status spark_keytab_list(spark_lab *lab, const spark_option *options, char **json);

/*
 * Servers. Adding one enrols it. Enrolment options: ssh-user, ssh-port, identity, accept-new,
 * new-host-key, no-install.
 */

/* Options: address or local, root, backend, target, transport, quota-backend, security. */
spark_status spark_server_add(spark_lab *lab, const char *name, const spark_option *options);
spark_status spark_server_enroll(spark_lab *lab, const char *name, const spark_option *options);
/* Options: address, target, transport, quota-backend, security. */
spark_status spark_server_set(spark_lab *lab, const char *name, const spark_option *options);
/* Takes sparklab's files off the server and leaves all data. Options: force. */
spark_status spark_server_remove(spark_lab *lab, const char *name, const spark_option *options);
spark_status spark_server_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_server_show(spark_lab *lab, const char *name, const spark_option *options,
                               char **json);

/* Nodes and pools */

/* Options: address, storage-address, pool, mac. */
spark_status spark_node_add(spark_lab *lab, const char *hosts, const spark_option *options);
/*
 * Options: those of enrolment, reinstalled, accept-admins. Hosts that could be enrolled are, and
 * spark_commit() fails for the others.
 */
spark_status spark_node_enroll(spark_lab *lab, const char *hosts, const spark_option *options);
/* Options: address, storage-address, pool, mac, transport, storage-interface, mtu, accept-admins.
 */
spark_status spark_node_set(spark_lab *lab, const char *hosts, const spark_option *options);
/* Withdraws the exports; the commit then takes sparklab's files off the nodes. Options: force. */
spark_status spark_node_remove(spark_lab *lab, const char *hosts, const spark_option *options);
/* Makes these people the only owners. Options: sudo, until. */
spark_status spark_node_assign(spark_lab *lab, const char *hosts, const char *const *logins,
                               const spark_option *options);
spark_status spark_node_release(spark_lab *lab, const char *hosts, const spark_option *options);
/* Withdraws all exports and logins until spark_node_resume(). Owners and pools stay recorded. */
spark_status spark_node_quarantine(spark_lab *lab, const char *hosts, const spark_option *options);
spark_status spark_node_resume(spark_lab *lab, const char *hosts, const spark_option *options);
/* Reads a table, an Ansible inventory or dnsmasq's leases. Options: pool. */
spark_status spark_node_import(spark_lab *lab, const char *path, const spark_option *options);
spark_status spark_node_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_node_show(spark_lab *lab, const char *name, const spark_option *options,
                             char **json);
/*
 * Runs a shell command as root. SPARK_FAILED if it failed on any host; `json` has each host's
 * outcome either way. Options: timeout, no-sudo.
 */
spark_status spark_node_run(spark_lab *lab, const char *hosts, const char *command,
                            const spark_option *options, char **json);

spark_status spark_pool_add_nodes(spark_lab *lab, const char *pool, const char *hosts,
                                  const spark_option *options);
spark_status spark_pool_remove_nodes(spark_lab *lab, const char *pool, const char *hosts,
                                     const spark_option *options);
spark_status spark_pool_list(spark_lab *lab, const spark_option *options, char **json);

/* Users */

/* Options: group, quota, until, ssh-key, node, uid, name, email. */
spark_status spark_user_add(spark_lab *lab, const char *const *logins, const spark_option *options);
/* Options: quota, until, ssh-key, no-ssh-keys, name, email, login. */
spark_status spark_user_set(spark_lab *lab, const char *const *logins, const spark_option *options);
/* Keeps a hash of the password, apart from the records. NULL takes the password away. */
spark_status spark_user_set_password(spark_lab *lab, const char *login, const char *password,
                                     const spark_option *options);
spark_status spark_user_suspend(spark_lab *lab, const char *const *logins,
                                const spark_option *options);
spark_status spark_user_resume(spark_lab *lab, const char *const *logins,
                               const spark_option *options);
/* Ends all access and keeps the files. */
spark_status spark_user_remove(spark_lab *lab, const char *const *logins,
                               const spark_option *options);
/*
 * Settles a conflict between a user and the directory. Options: same-person, as, someone-else,
 * login, accept, reown. With reown it commits on the way, and a second call resumes.
 */
spark_status spark_user_resolve(spark_lab *lab, const char *login, const spark_option *options);
/* These four work for long, and commit each step as they go, so that a second call resumes. */
spark_status spark_user_move(spark_lab *lab, const char *const *logins,
                             const spark_option *options);
/* For these three, the option due takes the place of `logins`. A purge needs yes, or an answer. */
spark_status spark_user_archive(spark_lab *lab, const char *const *logins,
                                const spark_option *options);
spark_status spark_user_restore(spark_lab *lab, const char *const *logins,
                                const spark_option *options);
spark_status spark_user_purge(spark_lab *lab, const char *const *logins,
                              const spark_option *options);
/* A hold keeps a user's files and events from being destroyed. */
spark_status spark_user_hold(spark_lab *lab, const char *const *logins,
                             const spark_option *options);
spark_status spark_user_unhold(spark_lab *lab, const char *const *logins,
                               const spark_option *options);
/* Options: state, group, due. */
spark_status spark_user_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_user_show(spark_lab *lab, const char *login, const spark_option *options,
                             char **json);

/* Groups */

/* Options: ldap, pool, quota, term. */
spark_status spark_group_add(spark_lab *lab, const char *name, const spark_option *options);
/* Options: ldap, no-ldap, pool, no-pools, quota. */
spark_status spark_group_set(spark_lab *lab, const char *name, const spark_option *options);
spark_status spark_group_remove(spark_lab *lab, const char *name, const spark_option *options);
/* Options: staff, until. */
spark_status spark_group_add_members(spark_lab *lab, const char *name, const char *const *logins,
                                     const spark_option *options);
spark_status spark_group_remove_members(spark_lab *lab, const char *name, const char *const *logins,
                                        const spark_option *options);
/* Reads a roster, or standard input for "-". Options: column, map, append, max-removals. */
spark_status spark_group_import(spark_lab *lab, const char *name, const char *path,
                                const spark_option *options);
spark_status spark_group_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_group_show(spark_lab *lab, const char *name, const spark_option *options,
                              char **json);
spark_status spark_group_members(spark_lab *lab, const char *name, const spark_option *options,
                                 char **json);

/* Exports */

/* Options: kind, server, path, quota, security, audit. */
spark_status spark_export_add(spark_lab *lab, const char *name, const spark_option *options);
/* Options: kind, quota, security, audit, no-audit. */
spark_status spark_export_set(spark_lab *lab, const char *name, const spark_option *options);
/* Ends all access and keeps the folder. */
spark_status spark_export_remove(spark_lab *lab, const char *name, const spark_option *options);
/* Options: group, user, rw, until. */
spark_status spark_export_grant(spark_lab *lab, const char *name, const spark_option *options);
/* Options: group, user. */
spark_status spark_export_revoke(spark_lab *lab, const char *name, const spark_option *options);
spark_status spark_export_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_export_show(spark_lab *lab, const char *name, const spark_option *options,
                               char **json);

/* Quotas */

/* `login` is NULL with the option export or group. Options: export, group, files, until. */
spark_status spark_quota_set(spark_lab *lab, const char *login, const char *size,
                             const spark_option *options);
/* Asks the servers. Options: over. */
spark_status spark_quota_report(spark_lab *lab, const spark_option *options, char **json);

/* Terms */

/* Makes the records match a term's file. Options: max-removals, reopen. */
spark_status spark_term_onboard(spark_lab *lab, const char *path, const spark_option *options);
spark_status spark_term_close(spark_lab *lab, const char *name, const spark_option *options);
spark_status spark_term_list(spark_lab *lab, const spark_option *options, char **json);
spark_status spark_term_show(spark_lab *lab, const char *name, const spark_option *options,
                             char **json);
/*
 * Lists the exports and homes that a server has already, and what would become of each. With the
 * option take, it is a change. Other options: exports, homes, server, skip, orphans, chown.
 */
spark_status spark_adopt(spark_lab *lab, const spark_option *options, char **json);

/* The lab as a whole. With SPARK_MISMATCH, `json` is filled too. `hosts` is NULL for all. */

/* What apply would change. Options: diff, check (SPARK_MISMATCH if there is anything). */
spark_status spark_plan(spark_lab *lab, const char *hosts, const spark_option *options,
                        char **json);
/* Ends what has expired and makes the hosts match the records. Options: force. */
spark_status spark_apply(spark_lab *lab, const char *hosts, const spark_option *options,
                         char **json);
/* From the records alone; SPARK_MISMATCH while hosts are pending. */
spark_status spark_lab_status(spark_lab *lab, const spark_option *options, char **json);
/* SPARK_MISMATCH when the answer is no. Options: node, export. */
spark_status spark_why(spark_lab *lab, const char *login, const spark_option *options, char **json);

/*
 * Auditing. All but spark_audit_collect() work for someone who may only read. Filters are the
 * options user, node, export, path, action, since, until and limit.
 */

/* Who could. Options: one of export, home and path; at, or since and until. */
spark_status spark_audit_who(spark_lab *lab, const spark_option *options, char **json);
/* Who did, and the gaps in that. Options: filters. */
spark_status spark_audit_access(spark_lab *lab, const spark_option *options, char **json);
/* Who allowed it. Options: filters, subject, actor. */
spark_status spark_audit_log(spark_lab *lab, const spark_option *options, char **json);
/* The transaction that holds the journal's entry with this number, with its facts. */
spark_status spark_audit_show(spark_lab *lab, const char *entry, const spark_option *options,
                              char **json);
/* `hosts` is NULL for all. SPARK_MISMATCH, with `json`, if one could not be read to the present. */
spark_status spark_audit_collect(spark_lab *lab, const char *hosts, const spark_option *options,
                                 char **json);
spark_status spark_audit_anchor(spark_lab *lab, const spark_option *options, char **json);
/* SPARK_MISMATCH, with `json`, if the record is not whole. Options: anchor, quick. */
spark_status spark_audit_verify(spark_lab *lab, const spark_option *options, char **json);
/* Writes a page; SPARK_MISMATCH as above. Options: html, since, until. */
spark_status spark_audit_report(spark_lab *lab, const spark_option *options, char **json);

/* Health. SPARK_MISMATCH says that a check or a threshold failed, and `json` is filled then too. */

/* Checks the directory, the servers and these nodes; NULL stands for all. */
spark_status spark_doctor(spark_lab *lab, const char *hosts, const spark_option *options,
                          char **json);
/*
 * Commits its scratch export, and its removal, by itself. Options: quick, tests, workloads,
 * seconds, jobs, depth, file-size, model-size, checkpoint-size, mtbf, gpus, failover-hook, server,
 * force, html, raw.
 */
spark_status spark_bench(spark_lab *lab, const char *hosts, const spark_option *options,
                         char **json);
/* Undoes what a benchmark that was killed has left. */
spark_status spark_bench_clean(spark_lab *lab, const spark_option *options);
spark_status spark_bench_list(spark_lab *lab, const spark_option *options, char **json);
/* `run` is an id from the list, or "last". Options: html. */
spark_status spark_bench_show(spark_lab *lab, const char *run, const spark_option *options,
                              char **json);
/* `text` gets Prometheus text, which the caller frees; with output, NULL. Options: output, offline.
 */
spark_status spark_metrics(spark_lab *lab, const spark_option *options, char **text);
/* Asks a running spark_bench() to clean up and return. Safe in a signal handler. */
void spark_interrupt(spark_lab *lab);

/* Folds names into a host list that the caller frees. NULL when memory ran out. */
char *spark_fold_hosts(const char *const *names, size_t count);
/* Escapes control characters and invalid UTF-8; the caller frees. NULL when memory ran out. */
char *spark_escape_text(const char *text);

#ifdef __cplusplus
}
#endif

#endif
