#include "store/addresses.h"

#include "base/address.h"
#include "store/change.h"
#include "store/facts.h"

/* Also while a server may still have the former node's rules, which the address would bring along.
 */
#define WAITING_NODES                                                                              \
    "SELECT node_id FROM contested_addresses UNION SELECT n.id FROM current_nodes n"               \
    " JOIN storage_addresses f ON f.address = n.storage_address AND f.node_id != n.id"             \
    " WHERE n.state != 'new' AND f.node_id IN (SELECT id FROM hosts WHERE enrolled_at)"            \
    " AND EXISTS (SELECT 1 FROM current_servers WHERE pending AND applied_clock < f.valid_to"      \
    " AND applied_clock >= f.valid_from OR id IN (SELECT server_id FROM attempts"                  \
    " WHERE clock >= f.valid_from AND clock < f.valid_to))"
#define HELD_NODES "SELECT node_id FROM node_holds WHERE kind = 'address' AND " OPEN

static spark_status follow_hosts(spark_lab *lab)
{
    TRY(db_run(lab, "INSERT OR IGNORE INTO host_addresses SELECT node_id, s.address"
                    " FROM storage_addresses s JOIN hosts h ON h.id = node_id"
                    " WHERE valid_to = now() AND enrolled_at AND cleaned_at IS NULL"));
    TRY(db_run(lab, "DELETE FROM host_addresses WHERE host_id IN returned_hosts"));
    return db_run(
        lab,
        "UPDATE hosts SET cleaned_at = now() WHERE cleaned_at IS NULL AND id IN returned_hosts");
}

spark_status derive_addresses(spark_lab *lab)
{
    TRY(follow_hosts(lab));
    /* This makes it pending, and so it is asked for its addresses. */
    TRY(db_run(lab, "UPDATE hosts SET wanted_digest = NULL WHERE removed_at IS NULL"
                    " AND id IN (SELECT holder_id FROM contested_addresses"
                    " WHERE hosts.applied_generation >= hosts.wanted_generation"
                    " OR node_id NOT IN (" HELD_NODES "))"));
    TRY(db_record(lab, "node.unhold",
                  "UPDATE node_holds SET valid_to = now() WHERE kind = 'address' AND " OPEN
                  " AND node_id NOT IN (" WAITING_NODES ") RETURNING " NODE_NAME
                  ", 'no other node has its storage address'"));
    return db_record(lab, "node.hold",
                     "INSERT INTO node_holds (node_id, kind, valid_from)"
                     " SELECT node_id, 'address', now() FROM (" WAITING_NODES ") WHERE true"
                     " ON CONFLICT DO NOTHING RETURNING " NODE_NAME
                     ", 'no exports until its storage address is gone from ' || coalesce("
                     "(SELECT group_concat(holder, ', ') FROM contested_addresses c"
                     " WHERE c.node_id = node_holds.node_id), 'the rules of its former node')");
}

spark_status addresses_note_seen(spark_lab *lab, int64_t node_id, const strings *seen)
{
    AUTO_BUFFER(list);

    buffer_add_char(&list, ' ');
    EACH (text, seen) {
        struct address address;
        struct error ignored;
        if (address_parse(*text, &address, &ignored) == SPARK_OK)
            buffer_printf(&list, "%s ", address.text);
    }
    TRY(buffer_check(&list, &lab->error));
    TRY(db_run(
        lab, "DELETE FROM host_addresses WHERE host_id = ? AND NOT instr(?, ' ' || address || ' ')",
        node_id, buffer_text(&list)));
    /* Only those that were its own, or a user with root could cut any node off by naming it. */
    return db_run(lab,
                  "INSERT OR IGNORE INTO host_addresses SELECT node_id, address"
                  " FROM storage_addresses WHERE node_id = ? AND instr(?, ' ' || address || ' ')",
                  node_id, buffer_text(&list));
}

spark_status addresses_are_passing(spark_lab *lab, int64_t *passing)
{
    return db_integer(lab, passing,
                      "SELECT EXISTS (" HELD_NODES
                      ") OR EXISTS (SELECT 1 FROM contested_addresses)");
}
