/*
 * Long work on the homes of people who have left. It runs between transactions of its own, each of
 * which leaves records that the same command can go on from.
 */
#pragma once

#include "apply/host_task.h"

struct home_work {
    spark_lab *lab;
    const char *step; /* "archive", "restore", "purge" or "move" */
    /* Within the first transaction: refuses a user for whom the step is wrong. */
    spark_status (*check)(spark_lab *lab, int64_t user_id);
    /* Optional, before any work. */
    spark_status (*confirm)(spark_lab *lab, const integers *user_ids);
    /* Outside any transaction. */
    spark_status (*perform)(struct home_work *work, int64_t user_id);

    struct model model;
    bool server_lost;
};

/* A user for whom it fails is reported by the commit, and the others go ahead. */
MUST_USE spark_status home_work_run(struct home_work *work, const char *const *logins,
                                    const spark_option *options);
/* Runs a task of templates/semester/archive.sh. Without a server there is no home, and no reply. */
MUST_USE spark_status home_task(struct home_work *work, int64_t user_id, const char *task,
                                const char *archive, struct reply *reply);
/* Appends the path of the user's archive: the recorded one, or else where a new one belongs. */
MUST_USE spark_status archive_path(spark_lab *lab, int64_t user_id, struct buffer *path);
