/* Some machines must never be reinstalled, even if they are recorded as nodes and were never
 * enrolled. */
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netpacket/packet.h>

#include "jobs/reimage/steps.h"
#include "store/common.h"

static spark_status add_address(spark_lab *lab, const struct sockaddr *address, strings *list)
{
    char text[NI_MAXHOST];

    if (address->sa_family == AF_PACKET) {
        const unsigned char *mac = ((const struct sockaddr_ll *)address)->sll_addr;
        return strings_addf(list, &lab->error, "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1],
                            mac[2], mac[3], mac[4], mac[5]);
    }
    socklen_t size =
        address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    if (getnameinfo(address, size, text, sizeof(text), NULL, 0, NI_NUMERICHOST) != 0)
        return SPARK_OK;
    return strings_add(list, text, &lab->error);
}

/* All that the node is known by. A name that does not resolve adds nothing. */
static spark_status list_node_addresses(struct run *run, const struct job *job, strings *list)
{
    spark_lab *lab = run->lab;
    struct addrinfo *found = NULL;
    spark_status status = SPARK_OK;

    TRY(db_strings(
        lab, list,
        "SELECT value FROM current_nodes n, json_each(json_array(address, peer_address, storage_address, mac))"
        " WHERE n.id = ? AND value IS NOT NULL",
        job->node_id));
    if (getaddrinfo(job_text(job, "address"), NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &found) != 0)
        return SPARK_OK;
    for (const struct addrinfo *each = found; each && status == SPARK_OK; each = each->ai_next)
        status = add_address(lab, each->ai_addr, list);
    freeaddrinfo(found);
    return status;
}

static spark_status list_own_addresses(spark_lab *lab, strings *list)
{
    struct ifaddrs *found;
    spark_status status = SPARK_OK;

    if (getifaddrs(&found) != 0)
        return lab_fail(lab, SPARK_FAILED, "cannot list this machine's addresses: %s",
                        strerror(errno));
    for (const struct ifaddrs *each = found; each && status == SPARK_OK; each = each->ifa_next)
        if (each->ifa_addr)
            status = add_address(lab, each->ifa_addr, list);
    freeifaddrs(found);
    return status;
}

#define HAS_THE_FILES "%s is also the server %s, so a new system would cost the lab its files"

spark_status refuse_vital_host(struct run *run, const struct job *job)
{
    spark_lab *lab = run->lab;
    const struct node *node = job_node(run, job);
    AUTO_STRINGS(addresses);
    AUTO_STRINGS(own);

    if (node->also_server)
        return lab_fail(lab, SPARK_REFUSED, HAS_THE_FILES, node->host.name,
                        node->also_server->host.name);
    TRY(list_node_addresses(run, job, &addresses));
    TRY(list_own_addresses(lab, &own));
    EACH (address, &addresses) {
        TRY(fail_if(
            lab, SPARK_REFUSED,
            "SELECT format('" HAS_THE_FILES "', ?1, name) FROM current_servers s"
            " WHERE address = ?2 OR peer_address = ?2 OR ?2 IN (SELECT address FROM targets WHERE server_id = s.id"
            " UNION SELECT address FROM host_addresses WHERE host_id = s.id) LIMIT 1",
            node->host.name, *address));
        if (strings_contain(&own, *address) || after_prefix(*address, "127."))
            return lab_fail(lab, SPARK_REFUSED, "%s is the machine that sparklab runs on (%s)",
                            node->host.name, *address);
    }
    return SPARK_OK;
}
