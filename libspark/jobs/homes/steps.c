#include "jobs/homes/steps.h"

#include "apply/derive.h"

void user_steps_free(struct user_steps *steps)
{
    free(steps->items);
}

spark_status user_steps_load(spark_lab *lab, int64_t only_id, struct user_steps *steps)
{
    int64_t grace_days = setting_number(lab->settings, "archive.grace_days");
    int64_t keep_days = setting_number(lab->settings, "archive.keep_days");
    AUTO(departure_rows, users);

    TRY(db_departures(lab, only_id, &users));
    EACH (user, &users) {
        struct standing standing = {0};
        /* Since the last transaction, time can only have taken reasons to be here away. */
        if (user->came_back)
            TRY(standing_load(lab, user->user_id, &standing));
        struct user_step next = user_next_step(user, standing.belongs, grace_days, keep_days);
        if (!next.step)
            continue;
        struct user_step *added = vector_push(steps);
        if (!added)
            return fail_memory(&lab->error);
        *added = next;
    }
    return SPARK_OK;
}
