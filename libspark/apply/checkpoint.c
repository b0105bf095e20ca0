#include "apply/checkpoint.h"

#include "store/change.h"

spark_status checkpoint(spark_lab *lab)
{
    AUTO_DESIRED(desired);

    return checkpoint_into(lab, &desired);
}

spark_status checkpoint_into(spark_lab *lab, struct desired *desired)
{
    TRY(change_start(lab));
    desired_free(desired);
    TRY(desired_update(lab, desired));
    return change_finish(lab);
}
