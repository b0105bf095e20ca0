/* Gives a place to the homes, exports and nodes that have none yet. */
#include "apply/derive.h"

#include "base/address.h"
#include "policy/node_state.h"
#include "store/change.h"
#include "store/counters.h"
#include "store/facts.sql.h"
#include "store/places.sql.h"
#include "store/quotas.h"

static bool is_on_subnet(const char *text, const struct target_row *target)
{
    struct address address;
    struct address subnet;
    struct error ignored;

    return address_parse(text, &address, &ignored) == SPARK_OK &&
           address_parse(target->subnet, &subnet, &ignored) == SPARK_OK &&
           address_in_subnet(&address, &subnet);
}

/* Each goes to the server with the most room. */
static spark_status place_homes(spark_lab *lab)
{
    AUTO(unplaced_home_rows, homes);
    AUTO(server_room_rows, rooms);
    int64_t default_quota;

    TRY(quota_default(lab, &default_quota));
    TRY(db_unplaced_homes(lab, default_quota, &homes));
    if (homes.count)
        TRY(db_server_rooms(lab, default_quota, &rooms));
    for (size_t i = 0; rooms.count && i < homes.count; i++) {
        struct server_room_row *most = rooms.items;
        EACH (room, &rooms)
            if (room->bytes > most->bytes)
                most = room;
        if (__builtin_sub_overflow(most->bytes, homes.items[i].weight, &most->bytes))
            most->bytes = INT64_MIN;
        TRY(db_home_place(lab, homes.items[i].user_id, most->server_id));
    }
    return SPARK_OK;
}

/* An address of the node on a storage subnet, or else its management address. */
static spark_status choose_storage_address(spark_lab *lab, const struct target_rows *targets,
                                           int64_t node_id)
{
    AUTO(free_address_rows, candidates);

    TRY(db_node_free_addresses(lab, node_id, &candidates));
    EACH (candidate, &candidates) {
        bool suits = candidate->is_management;
        EACH (target, targets)
            suits |= is_on_subnet(candidate->address, target);
        if (suits)
            return db_storage_address_set(lab, node_id, candidate->address);
    }
    return SPARK_OK;
}

/* On the node's subnet, the present target or else the least used. Failing that, a routed one. */
static struct target_row *choose_target(const struct target_rows *targets,
                                        const struct storage_path_row *path)
{
    struct target_row *best = NULL;
    struct target_row *routed = NULL;

    EACH (target, targets) {
        bool is_present = target->id == path->target_id;
        if (target->server_id != path->server_id)
            continue;
        if (!is_on_subnet(path->address, target))
            routed = !routed || is_present ? target : routed;
        else if (is_present)
            return target;
        else if (!best || target->nodes < best->nodes)
            best = target;
    }
    return best ? best : routed;
}

static spark_status place_on_target(spark_lab *lab, const struct target_rows *targets,
                                    const struct storage_path_row *path)
{
    struct target_row *target = choose_target(targets, path);

    if (!target || target->id == path->target_id)
        return SPARK_OK;
    if (!is_on_subnet(path->address, target))
        lab_warn(lab,
                 "%s: its storage address %s is on no subnet of %s, so it will need a route to %s",
                 path->node, path->address, path->server, target->address);
    target->nodes++;
    return db_node_target_set(lab, path->node_id, path->server_id, target->id);
}

static spark_status place_nodes(spark_lab *lab)
{
    AUTO(target_rows, targets);
    AUTO_INTEGERS(unaddressed);
    AUTO(storage_path_rows, paths);

    TRY(db_targets(lab, &targets));
    if (!targets.count)
        return SPARK_OK;
    TRY(db_nodes_without_storage_address(lab, &unaddressed));
    EACH (node, &unaddressed)
        TRY(choose_storage_address(lab, &targets, *node));
    TRY(db_storage_paths(lab, &paths));
    EACH (path, &paths)
        TRY(place_on_target(lab, &targets, path));
    return SPARK_OK;
}

/* For addresses that pass between nodes. It follows the last change of an address. */
static spark_status update_address_holds(spark_lab *lab)
{
    AUTO(address_facts_rows, nodes);

    TRY(db_addresses_follow_hosts(lab));
    TRY(db_address_holders_recheck(lab));
    TRY(db_address_facts(lab, &nodes));
    EACH (node, &nodes) {
        if (node->has_hold && !node_awaits_address(node)) {
            TRY(db_node_hold_close(lab, node->id, "address"));
            TRY(journal_add(lab, "node.unhold", node->name,
                            "no other node has its storage address"));
        } else if (!node->has_hold && node_awaits_address(node)) {
            TRY(db_node_hold_open(lab, node->id, "address"));
            TRY(journal_add(lab, "node.hold", node->name,
                            "no exports until its storage address is gone from %s",
                            node->holders ? node->holders : "the rules of its former node"));
        }
    }
    return SPARK_OK;
}

spark_status derive_places(spark_lab *lab)
{
    bool is_due;
    int64_t gid;

    /* The group of those who may log in to a node takes its gid when the first host needs it. */
    TRY(db_login_group_is_due(lab, &is_due));
    if (is_due) {
        TRY(allocate_unix_id(lab, &gid));
        TRY(db_login_group_set(lab, gid));
    }
    TRY(place_homes(lab));
    TRY(db_exports_place(lab));
    TRY(place_nodes(lab));
    return update_address_holds(lab);
}
