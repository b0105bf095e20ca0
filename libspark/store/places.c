#include "base/address.h"
#include "store/addresses.h"
#include "store/change.h"
#include "store/counters.h"
#include "store/derive.h"
#include "store/facts.h"
#include "store/quotas.h"

struct target {
    int64_t id;
    int64_t server_id;
    struct address subnet;
    int64_t node_count;
};

typedef VECTOR(struct target) targets;

static void targets_free(targets *list)
{
    free(list->items);
}

static spark_status load_targets(spark_lab *lab, targets *list)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows,
                 "SELECT t.id, server_id, t.address || '/' || prefix,"
                 " (SELECT count(*) FROM node_targets WHERE target_id = t.id)"
                 " FROM targets t JOIN current_servers s ON s.id = server_id ORDER BY t.id"));
    while (rows_next(&rows)) {
        struct target *target = vector_push(list);
        if (!target)
            return fail_memory(&lab->error);
        target->id = rows_integer(&rows, 0);
        target->server_id = rows_integer(&rows, 1);
        target->node_count = rows_integer(&rows, 3);
        TRY(address_parse(rows_text(&rows, 2), &target->subnet, &lab->error));
    }
    return rows.status;
}

struct room {
    int64_t server_id;
    int64_t bytes;
};

typedef VECTOR(struct room) rooms;

static void rooms_free(rooms *list)
{
    free(list->items);
}

/* What a home counts for: its quota, or a nominal size, so that empty homes spread too. */
#define HOME_WEIGHT "coalesce(nullif(" HOME_LIMIT("bytes", "?1") ", 0), 1 << 30)"

/* Room is what is neither used nor promised. A server that has not told its size comes last. */
static spark_status load_rooms(spark_lab *lab, int64_t fallback, rooms *list)
{
    AUTO(rows, rows);

    TRY(db_query(
        lab, &rows,
        "SELECT id, CAST(ifnull(min(free_bytes, size_bytes - (SELECT total(" HOME_WEIGHT ")"
        " FROM current_users JOIN home_quotas ON user_id = id WHERE server_id = s.id AND state IN ('active', 'suspended'))),"
        " -1e18) AS INTEGER) FROM current_servers s ORDER BY id",
        fallback));
    while (rows_next(&rows)) {
        struct room *room = vector_push(list);
        if (!room)
            return fail_memory(&lab->error);
        *room = (struct room){rows_integer(&rows, 0), rows_integer(&rows, 1)};
    }
    return rows.status;
}

static spark_status place_homes(spark_lab *lab)
{
    CLEANUP(rooms_free) rooms all = {0};
    AUTO_INTEGERS(homeless);
    int64_t fallback;

    TRY(db_integers(
        lab, &homeless,
        "SELECT id FROM users WHERE server_id IS NULL AND EXISTS (SELECT 1 FROM current_servers)"));
    if (!homeless.count)
        return SPARK_OK;
    TRY(quota_default(lab, &fallback));
    TRY(load_rooms(lab, fallback, &all));
    for (size_t i = 0; all.count && i < homeless.count; i++) {
        struct room *most = all.items;
        int64_t weight;
        EACH (room, &all)
            if (room->bytes > most->bytes)
                most = room;
        TRY(db_integer(lab, &weight, "SELECT " HOME_WEIGHT " FROM home_quotas WHERE user_id = ?2",
                       fallback, homeless.items[i]));
        if (__builtin_sub_overflow(most->bytes, weight, &most->bytes))
            most->bytes = INT64_MIN;
        TRY(db_run(lab, "UPDATE users SET server_id = ? WHERE id = ?", most->server_id,
                   homeless.items[i]));
    }
    return SPARK_OK;
}

static spark_status place_exports(spark_lab *lab)
{
    return db_run(lab, "UPDATE exports AS e SET server_id = s.id,"
                       " path = coalesce(e.path, s.root || '/share/' || e.name)"
                       " FROM (SELECT id, root FROM current_servers ORDER BY id LIMIT 1) s"
                       " WHERE e.server_id IS NULL AND e.removed_at IS NULL");
}

/* An address of the node on a storage subnet, by preference not its management one; else that. */
static spark_status choose_storage_address(spark_lab *lab, const targets *all, int64_t node_id)
{
    AUTO_STRINGS(candidates);
    AUTO_BUFFER(management);

    /* An address that several nodes have, as a container bridge's is, names none of them. */
    TRY(db_strings(
        lab, &candidates,
        "SELECT a.address FROM host_addresses a JOIN hosts h ON h.id = a.host_id"
        " WHERE h.id = ?1 AND a.address NOT IN (SELECT address FROM storage_addresses WHERE " OPEN
        ")"
        " AND NOT EXISTS (SELECT 1 FROM host_addresses o JOIN current_nodes n ON n.id = o.host_id"
        " WHERE o.address = a.address AND n.id != ?1)"
        " ORDER BY a.address IS h.peer_address, a.rowid",
        node_id));
    EACH (candidate, &candidates) {
        struct address address;
        TRY(address_parse(*candidate, &address, &lab->error));
        EACH (target, all)
            if (address_in_subnet(&address, &target->subnet))
                return storage_address_set(lab, node_id, address.text);
    }
    TRY(db_text(lab, &management, "SELECT peer_address FROM hosts WHERE id = ?", node_id));
    if (strings_contain(&candidates, buffer_text(&management)))
        return storage_address_set(lab, node_id, buffer_text(&management));
    return SPARK_OK;
}

/* On the node's subnet, the present target or else the least used. Failing that, a routed one. */
static struct target *choose_target(const targets *all, int64_t server_id,
                                    const struct address *address, int64_t present_id)
{
    struct target *best = NULL;
    struct target *routed = NULL;

    EACH (target, all) {
        if (target->server_id != server_id)
            continue;
        if (!address_in_subnet(address, &target->subnet)) {
            if (!routed || target->id == present_id)
                routed = target;
        } else if (target->id == present_id) {
            return target;
        } else if (!best || target->node_count < best->node_count) {
            best = target;
        }
    }
    return best ? best : routed;
}

static spark_status place_on_target(spark_lab *lab, const targets *all, const json_t *pair)
{
    int64_t node_id = json_integer_value(json_object_get(pair, "node_id"));
    int64_t server_id = json_integer_value(json_object_get(pair, "server_id"));
    int64_t present_id = json_integer_value(json_object_get(pair, "target_id"));
    struct address address;

    TRY(address_parse(json_field(pair, "address"), &address, &lab->error));
    struct target *target = choose_target(all, server_id, &address, present_id);
    if (!target || target->id == present_id)
        return SPARK_OK;
    if (!address_in_subnet(&address, &target->subnet))
        lab_warn(lab,
                 "%s: its storage address %s is on no subnet of %s, so it will need a route to %s",
                 json_field(pair, "node"), address.text, json_field(pair, "server"),
                 target->subnet.text);
    target->node_count++;
    return db_run(lab, "REPLACE INTO node_targets VALUES (?, ?, ?)", node_id, server_id,
                  target->id);
}

static spark_status place_nodes(spark_lab *lab)
{
    CLEANUP(targets_free) targets all = {0};
    AUTO_INTEGERS(unaddressed);
    json_auto_t *pairs = NULL;
    size_t index;
    json_t *pair;

    TRY(load_targets(lab, &all));
    if (!all.count)
        return SPARK_OK;
    TRY(db_integers(lab, &unaddressed,
                    "SELECT id FROM current_nodes WHERE storage_address IS NULL AND enrolled_at"));
    EACH (node, &unaddressed)
        TRY(choose_storage_address(lab, &all, *node));
    TRY(db_json(lab, &pairs,
                "SELECT n.id AS node_id, s.id AS server_id, t.target_id, n.name AS node,"
                " s.name AS server, n.storage_address AS address"
                " FROM current_nodes n JOIN current_servers s"
                " LEFT JOIN node_targets t ON t.node_id = n.id AND t.server_id = s.id"
                " WHERE n.storage_address IS NOT NULL ORDER BY n.id"));
    json_array_foreach (pairs, index, pair)
        TRY(place_on_target(lab, &all, pair));
    return SPARK_OK;
}

/* The group of those who may log in to a node takes its gid when the first host needs it. */
static spark_status place_login_group(spark_lab *lab)
{
    int64_t missing;
    int64_t gid;

    TRY(db_integer(lab, &missing,
                   "SELECT highest = 0 AND EXISTS (SELECT 1 FROM hosts WHERE enrolled_at)"
                   " FROM counters WHERE name = 'login_group'"));
    if (!missing)
        return SPARK_OK;
    TRY(allocate_unix_id(lab, &gid));
    return db_run(lab, "UPDATE counters SET highest = ? WHERE name = 'login_group'", gid);
}

spark_status derive_places(spark_lab *lab)
{
    TRY(place_login_group(lab));
    TRY(place_homes(lab));
    TRY(place_exports(lab));
    TRY(place_nodes(lab));
    return derive_addresses(lab);
}
