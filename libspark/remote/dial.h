/* Makes a TCP connection without blocking: the name, each of its addresses, and brief retries. */
#pragma once

#include <poll.h>

#include "base/address.h"
#include "remote/lookup.h"

enum dial_state {
    DIAL_WAITING,
    DIAL_CONNECTED,
    DIAL_FAILED,
};

/* Times are in milliseconds, on a clock of the caller's choice. */
struct dial {
    const char *host;
    int port;
    int64_t deadline; /* shared out among the addresses; the caller enforces it */
    bool privileged;  /* from a port below 1024, where that is allowed */

    int socket;
    int64_t wake; /* when dial_step() is due even without an event */
    char failure[128];

    struct lookup *lookup;
    struct addrinfo *addresses;
    const struct addrinfo *current; /* NULL between two passes over the addresses */
    bool refused;                   /* by some address, in this pass */
    int retries;
};

void dial_init(struct dial *dial, const char *host, int port, int64_t deadline);
/* Call it first, then whenever dial_watch() had an event (`ready`) or `wake` has come. */
enum dial_state dial_step(struct dial *dial, bool ready, int64_t now);
struct pollfd dial_watch(const struct dial *dial);
/* Treats a connection that the peer dropped at once as one that was refused. */
enum dial_state dial_dropped(struct dial *dial, int64_t now);
/* Replaces a good connection with a new one to the same address. */
enum dial_state dial_again(struct dial *dial, int64_t now);
/* Why there is no connection yet, for when the deadline has passed. */
const char *dial_delay(const struct dial *dial);
bool dial_addresses(const struct dial *dial, char local[ADDRESS_TEXT_SIZE],
                    char peer[ADDRESS_TEXT_SIZE]);
void dial_close(struct dial *dial);
