/*
 * Long work on the homes of people who have left. It runs between transactions of its own, each of
 * which leaves records that the same command can go on from.
 */
#pragma once

#include "policy/homes.h"
#include "policy/stay.h"
#include "store/model.h"
#include "store/request.h"

struct user_steps {
    struct user_step *items;
    size_t count, capacity;
};

void user_steps_free(struct user_steps *upcoming);
/* Of those who have a next step, by login: of all users if `only_id` is 0. */
spark_status user_steps_load(spark_lab *lab, int64_t only_id, struct user_steps *upcoming);

struct home_work {
    spark_lab *lab;
    struct spark_request *request;
    enum home_step step;
    /* Optional, before any work. */
    spark_status (*confirm)(spark_lab *lab, const integers *user_ids);
    /* Outside any transaction. `home` is as it was just before. */
    spark_status (*perform)(struct home_work *work, const struct user *user,
                            const struct home_row *home);

    const struct model *model;
    bool server_lost;
};

/* Within a change whose states are derived: refuses a user for whom the step is wrong. */
spark_status home_check(spark_lab *lab, int64_t user_id, enum home_step step);
/* For the request's users. One for whom it fails is named in the effects; the others go ahead. */
spark_status home_work_run(struct home_work *work);

struct archive_sum;
struct plan;

/* Runs a planner of archive_plan.h on the user's server. Only plan_pack() needs `sum`. */
spark_status home_task(struct home_work *work, const struct user *user,
                       void (*make)(struct plan *, void *), const char *archive,
                       struct archive_sum *sum);
