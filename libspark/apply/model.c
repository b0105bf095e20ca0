#include "apply/model.h"

#include "backend/nfs/backend.h"
#include "policy/access.h"
#include "store/change.h"

static spark_status derive(spark_lab *lab, struct model *model)
{
    EACH (server, &model->servers) {
        server->separates_roles = backend_of(server)->acls == ACLS_HEEDED;
        server->ignores_acls = backend_of(server)->acls == ACLS_IGNORED;
    }
    return access_derive(model, &lab->error);
}

spark_status model_load(spark_lab *lab, int64_t time, struct model *model)
{
    TRY(model_read(lab, time, 0, model));
    return derive(lab, model);
}

spark_status model_load_for_hosts(spark_lab *lab, int64_t time, struct model *model)
{
    TRY(model_read_for_hosts(lab, time, model));
    return derive(lab, model);
}

spark_status model_load_some(spark_lab *lab, int64_t time, const integers *user_ids,
                             struct model *model)
{
    TRY(model_read_some(lab, time, user_ids, model));
    return derive(lab, model);
}

spark_status model_load_one(spark_lab *lab, int64_t user_id, struct model *model)
{
    TRY(model_read(lab, lab->now, user_id, model));
    return derive(lab, model);
}

spark_status model_load_now(spark_lab *lab, struct model *model)
{
    TRY(read_transaction_begin(lab));
    return read_transaction_end(lab, model_load(lab, lab->now, model));
}
