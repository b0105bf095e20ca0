#include "remote/lookup.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/thread.h"

struct lookup {
    atomic_int holders;
    atomic_int result;
    struct addrinfo *addresses;
    int event;
    int port;
    char host[];
};

static int resolve(const char *host, int port, int flags, struct addrinfo **addresses)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    char service[16];

    (void)snprintf(service, sizeof(service), "%d", port);
    return getaddrinfo(host, service, &hints, addresses);
}

struct addrinfo *lookup_numeric(const char *host, int port)
{
    struct addrinfo *addresses = NULL;

    return resolve(host, port, AI_NUMERICHOST, &addresses) == 0 ? addresses : NULL;
}

static void *run(void *data)
{
    struct lookup *lookup = data;

    lookup->result = resolve(lookup->host, lookup->port, 0, &lookup->addresses);
    (void)eventfd_write(lookup->event, 1);
    lookup_release(lookup);
    return NULL;
}

struct lookup *lookup_start(const char *host, int port)
{
    size_t size = strlen(host) + 1;
    struct lookup *lookup = calloc(1, sizeof(*lookup) + size);
    pthread_t thread;

    if (!lookup)
        return NULL;
    memcpy(lookup->host, host, size);
    lookup->port = port;
    lookup->holders = 2;
    lookup->result = EAI_INPROGRESS;
    lookup->event = eventfd(0, EFD_CLOEXEC);

    int problem = lookup->event < 0 ? errno : thread_start(&thread, run, lookup);
    if (lookup->event >= 0 && !problem) {
        (void)pthread_detach(thread);
        return lookup;
    }
    close_descriptor(&lookup->event);
    free(lookup);
    errno = problem;
    return NULL;
}

int lookup_descriptor(const struct lookup *lookup)
{
    return lookup->event;
}

int lookup_result(struct lookup *lookup, struct addrinfo **addresses)
{
    int result = lookup->result;

    if (result == 0)
        *addresses = TAKE(lookup->addresses);
    return result;
}

void lookup_release(struct lookup *lookup)
{
    if (!lookup || atomic_fetch_sub(&lookup->holders, 1) > 1)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    close_descriptor(&lookup->event);
    free(lookup);
}
