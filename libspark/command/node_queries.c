/* Lists and shows nodes. */
#include "command/command.h"
#include "store/common.h"
#include "store/node_state.h"

#define NODE_FIELDS                                                                                \
    "name, address, storage_address,"                                                              \
    " (SELECT json_group_array(" POOL_NAME ") FROM pool_nodes WHERE node_id = n.id AND " OPEN      \
    ") AS \"pools*\","                                                                             \
    " (SELECT json_group_array(" USER_LOGIN                                                        \
    ") FROM assignments WHERE node_id = n.id AND " IN_FORCE ") AS \"owners*\","                    \
    " " NODE_STATE " AS state, pending AS \"pending?\", mac, serial, vendor"

spark_status cmd_node_list(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(
        lab, &request->answer,
        "SELECT " NODE_FIELDS
        " FROM current_nodes n ORDER BY rtrim(name, '0123456789'), length(name), name");
}

spark_status cmd_node_show(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_node(lab, request->operands[0], &id));
    return db_give_object(
        lab, &request->answer,
        "SELECT " NODE_FIELDS ", " NODE_CLOSED_BECAUSE
        " AS closed_because, transport, storage_interface, mtu,"
        " (SELECT max(sudo) FROM assignments WHERE node_id = n.id AND " IN_FORCE ") AS \"sudo?\","
        " (SELECT min(ends_at) FROM assignments WHERE node_id = n.id AND " IN_FORCE
        ") AS \"until@\","
        " (SELECT json_group_array(t.address) FROM node_targets JOIN targets t ON t.id = target_id WHERE node_id = n.id) AS \"targets*\","
        " (SELECT json_group_array(kind) FROM node_holds WHERE node_id = n.id AND " OPEN
        ") AS \"holds*\","
        " (SELECT json_group_array(login) FROM unaccepted_accounts WHERE host_id = n.id) AS \"unaccepted_accounts*\","
        " (SELECT json_group_array(format('serial %s, MAC %s, until %s', ifnull(serial, 'unknown'), ifnull(mac, 'unknown'),"
        " time_text(replaced_at))) FROM former_units WHERE node_id = n.id) AS \"former_units*\","
        " (SELECT method FROM reimages WHERE node_id = n.id AND finished_at IS NULL) AS reimage_method,"
        " (SELECT step FROM reimages WHERE node_id = n.id AND finished_at IS NULL) AS reimage_step,"
        " (SELECT failure FROM reimages WHERE node_id = n.id AND finished_at IS NULL) AS reimage_failure,"
        " nullif(installed_at, 0) AS \"reinstalled_at@\","
        " ssh_user, ssh_port, host_key, enrolled_at AS \"enrolled_at@\", contacted_at AS \"contacted_at@\", trouble"
        " FROM current_nodes n WHERE id = ?",
        id);
}
