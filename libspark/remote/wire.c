#include "remote/wire.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    UNSENT_ENOUGH = 128 * 1024,
    UNSENT_LIMIT = 1024 * 1024, /* only a peer that asks for replies and reads none gets here */
};

void wire_open(struct wire *wire, int socket)
{
    wire->socket = socket;
    wire->ended = wire->severed = false;
    wire->problem = 0;
    wire->consumed = 0;
    wire->unsent_start = wire->unread_start = wire->unread_end = 0;
}

void wire_receive(struct wire *wire)
{
    const int on = 1;

    if (wire->unread_start < wire->unread_end)
        return;

    ssize_t count = recv(wire->socket, wire->unread, sizeof(wire->unread), 0);
    if (count > 0) {
        wire->unread_start = 0;
        wire->unread_end = (size_t)count;
        /* Or sshd would hold its next small packet back for 40 ms, until this one's ACK. */
        (void)setsockopt(wire->socket, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof(on));
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        wire->ended = true;
        if (count < 0)
            wire->problem = errno;
    }
}

void wire_flush(struct wire *wire)
{
    size_t length = wire->unsent.length - wire->unsent_start;

    if (!length)
        return;

    ssize_t count =
        send(wire->socket, wire->unsent.data + wire->unsent_start, length, MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    /* After a failure, reading goes on to the end of what the peer had sent. */
    if (count < 0)
        wire->problem = errno;
    wire->unsent_start += count < 0 ? length : (size_t)count;
    if (wire->unsent_start == wire->unsent.length) {
        buffer_truncate(&wire->unsent, 0);
        wire->unsent_start = 0;
    }
}

short wire_events(const struct wire *wire)
{
    return wire->unsent.length ? POLLIN | POLLOUT : POLLIN;
}

ssize_t wire_read(struct wire *wire, void *bytes, size_t length)
{
    size_t available = wire->unread_end - wire->unread_start;

    if (wire->severed)
        return -ECONNRESET;
    if (!available)
        return -EAGAIN;
    if (length > available)
        length = available;
    memcpy(bytes, wire->unread + wire->unread_start, length);
    wire->unread_start += length;
    wire->consumed += length;
    return (ssize_t)length;
}

ssize_t wire_write(struct wire *wire, const void *bytes, size_t length)
{
    if (wire->unsent.length > UNSENT_LIMIT)
        return -ENOBUFS;
    buffer_add_bytes(&wire->unsent, bytes, length);
    return wire->unsent.failed ? -ENOMEM : (ssize_t)length;
}

bool wire_is_full(const struct wire *wire)
{
    return wire->unsent.length >= UNSENT_ENOUGH;
}

void wire_close(struct wire *wire)
{
    buffer_free(&wire->unsent);
    wire->socket = -1;
}
