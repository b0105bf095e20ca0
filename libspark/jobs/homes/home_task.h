/*
 * Long work on the homes of people who have left. It runs between transactions of its own, each of
 * which leaves records that the same command can go on from.
 */
#pragma once

#include "apply/host_task.h"
#include "policy/homes.h"
#include "store/request.h"

struct home_work {
    spark_lab *lab;
    struct spark_request *request;
    enum home_step step;
    /* Optional, before any work. */
    spark_status (*confirm)(spark_lab *lab, const integers *user_ids);
    /* Outside any transaction. `home` is as it was just before. */
    spark_status (*perform)(struct home_work *work, const struct user *user,
                            const struct home_row *home);

    struct model model;
    bool server_lost;
};

/* Within a change whose states are derived: refuses a user for whom the step is wrong. */
spark_status home_check(spark_lab *lab, int64_t user_id, enum home_step step);
/* For the request's users. One for whom it fails is named in the effects, and the others go ahead.
 */
spark_status home_work_run(struct home_work *work);
/* Runs a task of templates/semester/archive.sh. */
spark_status home_task(struct home_work *work, const struct user *user, const char *task,
                       const char *archive, struct reply *reply);
