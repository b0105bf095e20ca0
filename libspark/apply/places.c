/* Gives a place to the homes, exports and nodes that have none yet. */
#include "apply/derive.h"

#include "base/address.h"
#include "store/counters.h"
#include "store/facts.sql.h"
#include "store/places.sql.h"
#include "store/quotas.h"

struct target {
    struct target_load_row *row;
    struct address subnet;
};

struct targets {
    struct target_load_rows rows;
    VECTOR(struct target) list;
};

static void targets_free(struct targets *targets)
{
    target_load_rows_free(&targets->rows);
    free(targets->list.items);
}

static spark_status load_targets(spark_lab *lab, struct targets *targets)
{
    TRY(db_target_loads(lab, &targets->rows));
    EACH (row, &targets->rows) {
        struct target *target = vector_push(&targets->list);
        if (!target)
            return fail_memory(&lab->error);
        target->row = row;
        TRY(address_parse(row->subnet, &target->subnet, &lab->error));
    }
    return SPARK_OK;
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
static spark_status choose_storage_address(spark_lab *lab, const struct targets *targets,
                                           int64_t node_id)
{
    AUTO(free_address_rows, candidates);

    TRY(db_node_free_addresses(lab, node_id, &candidates));
    EACH (candidate, &candidates) {
        struct address address;
        bool suits = candidate->is_management;
        TRY(address_parse(candidate->address, &address, &lab->error));
        EACH (target, &targets->list)
            suits |= address_in_subnet(&address, &target->subnet);
        if (suits)
            return db_storage_address_set(lab, node_id, address.text);
    }
    return SPARK_OK;
}

/* On the node's subnet, the present target or else the least used. Failing that, a routed one. */
static struct target *choose_target(const struct targets *targets,
                                    const struct storage_path_row *path,
                                    const struct address *address)
{
    struct target *best = NULL;
    struct target *routed = NULL;

    EACH (target, &targets->list) {
        bool is_present = target->row->id == path->target_id;
        if (target->row->server_id != path->server_id)
            continue;
        if (!address_in_subnet(address, &target->subnet))
            routed = !routed || is_present ? target : routed;
        else if (is_present)
            return target;
        else if (!best || target->row->nodes < best->row->nodes)
            best = target;
    }
    return best ? best : routed;
}

static spark_status place_on_target(spark_lab *lab, const struct targets *targets,
                                    const struct storage_path_row *path)
{
    struct address address;

    TRY(address_parse(path->address, &address, &lab->error));
    struct target *target = choose_target(targets, path, &address);
    if (!target || target->row->id == path->target_id)
        return SPARK_OK;
    if (!address_in_subnet(&address, &target->subnet))
        lab_warn(lab,
                 "%s: its storage address %s is on no subnet of %s, so it will need a route to %s",
                 path->node, address.text, path->server, target->subnet.text);
    target->row->nodes++;
    return db_node_target_set(lab, path->node_id, path->server_id, target->row->id);
}

static spark_status place_nodes(spark_lab *lab)
{
    AUTO(targets, targets);
    AUTO_INTEGERS(unaddressed);
    AUTO(storage_path_rows, paths);

    TRY(load_targets(lab, &targets));
    if (!targets.list.count)
        return SPARK_OK;
    TRY(db_nodes_without_storage_address(lab, &unaddressed));
    EACH (node, &unaddressed)
        TRY(choose_storage_address(lab, &targets, *node));
    TRY(db_storage_paths(lab, &paths));
    EACH (path, &paths)
        TRY(place_on_target(lab, &targets, path));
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
    return derive_address_holds(lab);
}
