/* What is next for the homes of those who have left. */
#pragma once

#include "policy/stay.h"

struct user_steps {
    struct user_step *items;
    size_t count, capacity;
};

void user_steps_free(struct user_steps *steps);
/* Of those who have a next step, by login: of all users if `only_id` is 0. */
spark_status user_steps_load(spark_lab *lab, int64_t only_id, struct user_steps *steps);
