/* Some machines must never be reinstalled, even if they are recorded as nodes. */
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netpacket/packet.h>

#include "jobs/reimage/steps.h"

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

    const char *known[] = {job->row.address, job->row.peer_address,
                           job_node(run, job)->storage_address, job->row.mac};
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (!is_blank(known[i]))
            TRY(strings_add(list, known[i], &lab->error));
    if (getaddrinfo(job->row.address, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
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
        return lab_fail(lab, SYSTEM_ERROR, "cannot list this machine's addresses: %s",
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
        return lab_fail(lab, UNSAFE, HAS_THE_FILES, node->host.name, node->also_server->host.name);
    TRY(list_node_addresses(run, job, &addresses));
    TRY(list_own_addresses(lab, &own));
    EACH (address, &addresses) {
        AUTO_BUFFER(server);
        TRY(db_server_at_address(lab, *address, &server));
        if (server.length)
            return lab_fail(lab, UNSAFE, HAS_THE_FILES, node->host.name, server.data);
        if (strings_contain(&own, *address) || after_prefix(*address, "127."))
            return lab_fail(lab, UNSAFE, "%s is the machine that sparklab runs on (%s)",
                            node->host.name, *address);
    }
    return SPARK_OK;
}
