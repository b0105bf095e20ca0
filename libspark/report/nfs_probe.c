#include "report/nfs_probe.h"

#include "remote/rpc.h"

enum {
    PROBE_LIMIT_MS = 5000
};

bool nfs_answers(const struct server *server, struct error *error)
{
    const char *address = server->host.address;

    return rpc_nfs_null(address ? address : "127.0.0.1", PROBE_LIMIT_MS, error) == SPARK_OK;
}

bool nfs_answers_a_node(const struct model *model, const surveys *list, const struct server *server)
{
    EACH (survey, list) {
        const char *target =
            survey->node ? survey->node->targets[position_in(&model->servers, server)] : NULL;
        if (target && fact_number(fact_where(survey, "route", "target", target), "nfs") == 0)
            return true;
    }
    return false;
}
