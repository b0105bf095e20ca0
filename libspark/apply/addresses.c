/*
 * A storage address or a target moves only when its host, behind its pinned key, has had it and
 * has it no longer. So one that is set ahead of the cable stays.
 */
#include "apply/addresses.h"

#include "apply/local_accounts.h"
#include "store/addresses.sql.h"
#include "store/facts.sql.h"

struct sighting {
    spark_lab *lab;
    const struct host *host;
    const strings *ports;
    strings all;      /* that it has, or gets at its next boot */
    strings running;  /* that it has */
    strings known;    /* that the records have for it */
    strings admins;   /* on a node, whom the administrator has not accepted */
    const char *peer; /* at which it has answered, if it has that itself; or NULL */
};

static void sighting_free(struct sighting *seen)
{
    strings_free(&seen->all);
    strings_free(&seen->running);
    strings_free(&seen->known);
    strings_free(&seen->admins);
}

static spark_status read_sighting(const struct host_run *run, struct sighting *seen)
{
    const struct remote_job *job = &run->execution.job;
    struct error *error = &seen->lab->error;
    /* Through OpenSSH, a host with a name tells its address itself. */
    bool is_proven = (!job->needs_openssh && !job->proxy) || streq(job->peer_address, job->address);

    EACH (text, &run->findings.addresses) {
        struct address address;
        struct error ignored;
        if (address_parse(*text, &address, &ignored) != SPARK_OK)
            continue;
        TRY(strings_add(&seen->all, address.text, error));
        if (address.prefix < 0)
            TRY(strings_add(&seen->running, address.text, error));
    }
    if (is_proven && strings_contain(&seen->running, job->peer_address))
        seen->peer = job->peer_address;
    TRY(unaccepted_accounts(seen->lab, seen->host->id, &seen->admins));
    return db_host_known_addresses(seen->lab, seen->host->id, &seen->known);
}

static bool is_beside(const char *text, const struct held_address_row *old)
{
    struct address address;
    struct address subnet;
    struct error ignored;

    return old->subnet && address_parse(text, &address, &ignored) == SPARK_OK &&
           address_parse(old->subnet, &subnet, &ignored) == SPARK_OK &&
           address_in_subnet(&address, &subnet);
}

/* NULL if the host does not have the address. */
static const char *interface_with(const struct sighting *seen, const char *address)
{
    EACH (port, seen->ports) {
        const char *rest = after_prefix(*port, address);
        if (rest && *rest == ' ')
            return rest + 1;
    }
    return NULL;
}

/* When a cable is out, the host's Wi-Fi or its other cable must not take over for good. */
static bool is_on_its_port(const struct sighting *seen, const char *address,
                           const struct held_address_row *old)
{
    return !old->interface || after_prefix(old->interface, "wl") ||
           streq(interface_with(seen, address), old->interface);
}

static const char *successor(const struct sighting *seen, const struct held_address_row *old)
{
    const char *found = NULL;
    size_t count = 0;

    /* A server's other addresses are no successors: the lost one may have gone to its standby. */
    if (seen->peer && (old->is_management || is_beside(seen->peer, old)) &&
        is_on_its_port(seen, seen->peer, old) &&
        !(seen->host->is_server && strings_contain(&seen->known, seen->peer)))
        return seen->peer;
    /* A user with root could name any address, and so send the exports to another machine. */
    if (old->is_untrusted || seen->admins.count)
        return NULL;
    EACH (address, &seen->running) {
        if (is_beside(*address, old) && is_on_its_port(seen, *address, old) &&
            !strings_contain(&seen->known, *address)) {
            found = *address;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* While another node's exports go to the new address, neither gets any there. */
static spark_status move_node(spark_lab *lab, const struct host *host, const char *old,
                              const char *address)
{
    bool is_taken;

    TRY(db_storage_address_is_taken(lab, address, &is_taken));
    TRY(db_node_left_address(lab, host->id, host->name, old));
    return db_storage_address_set(lab, host->id, is_taken ? NULL : address);
}

static spark_status follow(const struct sighting *seen, const struct held_address_row *old,
                           bool *moved)
{
    spark_lab *lab = seen->lab;
    const struct host *host = seen->host;
    const char *address = strings_contain(&seen->all, old->address) ? NULL : successor(seen, old);

    if (!address)
        return SPARK_OK;
    *moved = true;
    lab_note(lab, "%s has moved from %s to %s, and its %s follows", host->name, old->address,
             address, host->is_server ? "target" : "storage address");
    TRY(db_host_address_replace(lab, host->id, old->address, address));
    return host->is_server ? db_target_move(lab, host->id, old->address, address)
                           : move_node(lab, host, old->address, address);
}

/* A server's target may have gone to its standby, but a node mounts nothing without its address. */
static spark_status check_held(const struct sighting *seen, struct host_run *run)
{
    const struct host *host = seen->host;
    AUTO(held_address_rows, held);

    TRY(db_held_addresses(seen->lab, host->id, &held));
    EACH (row, &held) {
        const char *interface = interface_with(seen, row->address);
        if (interface)
            TRY(db_interface_note_seen(seen->lab, host->id, row->address, interface));
        if (host->is_server || !host->enrolled || !run_is_complete(run) ||
            strings_contain(&seen->running, row->address))
            continue;
        run->failure = "failed";
        buffer_printf(
            &run->detail,
            "%sit has lost its storage address %s, so nothing will mount: check the cable, or give another with `sparklab node set --storage-address`",
            run->detail.length ? "; " : "", row->address);
    }
    return SPARK_OK;
}

spark_status record_seen_addresses(spark_lab *lab, struct host_run *run, bool *moved)
{
    const struct host *host = run->host;
    CLEANUP(sighting_free)
    struct sighting seen = {.lab = lab, .host = host, .ports = &run->findings.ports};
    AUTO(held_address_rows, held);
    AUTO_BUFFER(list);

    if (!run->findings.has_addresses)
        return SPARK_OK;
    TRY(read_sighting(run, &seen));
    TRY(db_held_addresses(lab, host->id, &held));
    EACH (old, &held)
        TRY(follow(&seen, old, moved));
    buffer_add_char(&list, ' ');
    EACH (address, &seen.all)
        buffer_printf(&list, "%s ", *address);
    TRY(buffer_check(&list, &lab->error));
    TRY(db_peer_address_follow(lab, host->id, seen.peer, list.data));
    if (!host->is_server)
        TRY(db_addresses_note_seen(lab, host->id, list.data));
    return check_held(&seen, run);
}
