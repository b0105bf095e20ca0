/*
 * Stands between libssh2 and the socket. Sending never blocks, so libssh2 is never left with half a
 * packet; a closed socket looks like a quiet one, so all that came before the end is still decoded;
 * and one read for each turn of the loop keeps a talkative host from starving the others.
 */
#pragma once

#include "base/buffer.h"

struct wire {
    int socket;
    bool ended;   /* the peer has closed, or the socket failed */
    int problem;  /* errno, if it failed */
    bool severed; /* every read fails, which makes libssh2 give up whatever it is waiting for */
    uint64_t consumed;
    struct buffer unsent;
    size_t unsent_start;
    size_t unread_start, unread_end;
    char unread[65536];
};

void wire_open(struct wire *wire, int socket);
/* With the socket. */
void wire_receive(struct wire *wire);
void wire_flush(struct wire *wire);
short wire_events(const struct wire *wire);
/* With libssh2: these give a count or a negated errno value. */
ssize_t wire_read(struct wire *wire, void *bytes, size_t length);
ssize_t wire_write(struct wire *wire, const void *bytes, size_t length);
/* Whether so much is waiting to be sent that no more should be added. */
bool wire_is_full(const struct wire *wire);
void wire_close(struct wire *wire);
