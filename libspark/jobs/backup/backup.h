/* The parts of the commands of `backup`. */
#pragma once

#include "apply/execution.h"
#include "base/digest.h"
#include "policy/restore.h"
#include "store/request.h"

/*
 * How to get at a repository. Two keys follow from the administrator's password: the servers' own
 * password for restic, and the key for the controller's state. Neither tells the other.
 */
struct repository {
    struct buffer url;
    struct buffer password;
    struct buffer credentials; /* lines NAME=VALUE */
    struct buffer access;      /* for executor/restic.pl */
    struct buffer state_key;
};

void repository_free(struct repository *repository);
/* From --repository or --repository-file, --password-file, --env-file and --ssh-key. */
spark_status repository_read(spark_lab *lab, const spark_option *options,
                             struct repository *repository);
/* The same one at another place. */
spark_status repository_move(spark_lab *lab, struct repository *repository, const char *url);
/* The lab's, without the password and credentials. NOT_APPLICABLE if it has none. */
spark_status repository_load(spark_lab *lab, struct repository *repository);
/* Within a change. */
spark_status repository_record(spark_lab *lab, const struct repository *repository);
/* NULL unless it is a folder. */
const char *repository_folder(const struct repository *repository);

/* One step on a server, or on this machine for a NULL host. */
struct call {
    const struct host *host;
    const char *type, *what;
    const char *const *secrets; /* the first of its words; may be NULL */
    const char *const *words;
    strings answer;
};

void call_free(struct call *call);
/* HOST_FAILED if it fails. restic is installed on a server that lacks it. */
spark_status call_run(spark_lab *lab, struct call *call);

/* A line of restic_list. */
struct backup {
    const char *id, *lab_id, *server, *kind, *name;
    int64_t number; /* the project id, or the state's generation */
    int64_t time;
    struct stamp stamp; /* of its server */
    bool is_incomplete;
};

struct backups {
    struct backup *items;
    size_t count, capacity;
    strings texts;
};

void backups_free(struct backups *list);
/* Appends those of a lab, or of all for "", the oldest first. With a lock, it must be writable. */
spark_status backups_list(spark_lab *lab, const struct host *host,
                          const struct repository *repository, const char *lab_id, bool locks,
                          struct backups *list);

/*
 * Runs templates/backup/main.pl on these servers side by side, and adds an object for each to
 * `results`. Problems go into the effects, with that reason, and notes to the caller.
 */
spark_status program_run(spark_lab *lab, const struct model *model, const integers *server_ids,
                         const char *const *words, enum reason reason, struct effects *effects,
                         json_t *results);
/* Applies the records to these servers, and loads the model. Their failures are only recorded. */
spark_status servers_apply(spark_lab *lab, const integers *server_ids, struct model *model);
/* Those of --server, or all that are enrolled. */
spark_status servers_chosen(spark_lab *lab, const spark_option *options, integers *ids);
/* The seconds of --at, or 0. */
spark_status option_moment(spark_lab *lab, const spark_option *options, int64_t *seconds);
/* Gives the answer, and then the effects' failure. */
spark_status answer_with_failure(spark_lab *lab, struct spark_request *request,
                                 const json_t *answer);

/* The controller, if the options name a repository, and then the servers that have lost their
 * files. */
spark_status restore_lab(spark_lab *lab, struct spark_request *request);
spark_status restore_server(spark_lab *lab, struct spark_request *request, int64_t id,
                            json_t *results);
