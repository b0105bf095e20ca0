/* node list and node show. */
#include "apply/local_accounts.h"
#include "apply/model.h"
#include "policy/node_state.h"
#include "report/commands.h"
#include "store/hosts.sql.h"
#include "store/lookup.h"
#include "store/open.h"

/* Puts policy's state in a row. The node is NULL if the model lacks it. */
static spark_status complete_row(spark_lab *lab, const struct model *model, json_t *row,
                                 const struct node **node)
{
    *node = model_find(&model->nodes, json_integer_value(json_object_get(row, "id")));
    (void)json_object_del(row, "id");
    return *node ? json_put(row, "state", json_text(node_listed_state(model, *node)), &lab->error)
                 : SPARK_OK;
}

static bool may_use(const struct model *model, int64_t user_id, const struct node *node)
{
    const struct user *user = model_find(&model->users, user_id);

    return user && node && bitset_has(&node->users->users, position_in(&model->users, user));
}

spark_status cmd_node_list(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    const char *pool = option_text(request->options, "pool");
    const char *state = option_text(request->options, "state");
    const char *login = option_text(request->options, "user");
    json_auto_t *rows = NULL;
    json_auto_t *chosen = json_array();
    AUTO(model, model);
    AUTO_INTEGERS(ids);
    int64_t pool_id = 0;
    int64_t user_id = 0;

    TRY(read_transaction_begin(lab));
    TRY(hosts ? find_nodes(lab, hosts, &ids) : SPARK_OK);
    TRY(pool ? find_pool(lab, pool, &pool_id) : SPARK_OK);
    TRY(login ? find_user(lab, login, &user_id) : SPARK_OK);
    TRY(db_node_list(lab, pool_id, &rows));
    TRY(login ? model_load_one(lab, user_id, &model) : model_load_nodes(lab, &model));
    EACH_JSON (row, rows) {
        const struct node *node;
        if (hosts && !integers_contain(&ids, json_integer_value(json_object_get(row, "id"))))
            continue;
        TRY(complete_row(lab, &model, row, &node));
        if ((!state || streq(json_field(row, "state"), state)) &&
            (!login || may_use(&model, user_id, node)))
            TRY(json_push(chosen, json_incref(row), &lab->error));
    }
    return json_give(chosen, &request->answer, &lab->error);
}

spark_status cmd_node_show(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *rows = NULL;
    AUTO(model, model);
    AUTO_STRINGS(accounts);
    const struct node *node;
    int64_t id;

    TRY(read_transaction_begin(lab));
    TRY(find_node(lab, request->operands[0], &id));
    TRY(db_node_show(lab, id, &rows));
    TRY(model_load_nodes(lab, &model));

    json_t *row = json_array_get(rows, 0);
    TRY(complete_row(lab, &model, row, &node));
    if (node)
        TRY(json_put(row, "closed_because", json_text(node_unusable_because(&model, node)),
                     &lab->error));
    TRY(unaccepted_accounts(lab, id, &accounts));
    TRY(json_put(row, "unaccepted_accounts", json_strings(&accounts), &lab->error));
    return json_give(row, &request->answer, &lab->error);
}
