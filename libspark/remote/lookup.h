/* A name lookup that runs in a thread of its own, and can be polled and abandoned. */
#pragma once

#include <netdb.h>

#include "base/macro.h"

struct lookup;

/* Reads a numeric address at once. NULL when it is a name. */
struct addrinfo *lookup_numeric(const char *host, int port);
/* NULL, with errno set, when this machine has no room for it. */
struct lookup *lookup_start(const char *host, int port);
/* Becomes readable when the lookup is over. */
int lookup_descriptor(const struct lookup *lookup);
/* EAI_INPROGRESS, or what getaddrinfo() gave; the caller frees the addresses. */
int lookup_result(struct lookup *lookup, struct addrinfo **addresses);
/* Never waits: a thread that is still at work cleans up after itself. */
void lookup_release(struct lookup *lookup);
