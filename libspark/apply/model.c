#include "apply/model.h"

#include "policy/access.h"
#include "store/change.h"
#include "store/model_load.h"

spark_status model_load(spark_lab *lab, int64_t time, struct model *model)
{
    TRY(model_read(lab, time, 0, model));
    return access_derive(model, &lab->error);
}

spark_status model_load_one(spark_lab *lab, int64_t user_id, struct model *model)
{
    TRY(model_read(lab, lab->now, user_id, model));
    return access_derive(model, &lab->error);
}

spark_status model_load_now(spark_lab *lab, struct model *model)
{
    TRY(snapshot_begin(lab));
    return snapshot_end(lab, model_load(lab, lab->now, model));
}
