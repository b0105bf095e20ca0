#include "remote/dial.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <rpc/rpc.h>
#include <stdio.h>

enum {
    /* sshd turns connections away for a moment after a reload, and under MaxStartups. */
    RETRIES = 4,
    FIRST_PAUSE_MS = 30,
    /* A host that vanishes ends its connections after this long. */
    VANISHED_S = 60,
    PROBE_EVERY_S = 10,
};

void dial_init(struct dial *dial, const char *host, int port, int64_t deadline)
{
    *dial = (struct dial){.host = host, .port = port, .deadline = deadline, .socket = -1};
}

static enum dial_state note_failure(struct dial *dial, const char *what, const char *why)
{
    (void)snprintf(dial->failure, sizeof(dial->failure), "%s: %s", what, why);
    return DIAL_FAILED;
}

static void hang_up(struct dial *dial)
{
    close_descriptor(&dial->socket);
    dial->socket = -1;
}

static bool set_option(int socket, int level, int name, int value)
{
    return setsockopt(socket, level, name, &value, sizeof(value)) == 0;
}

static bool tune(int socket)
{
    return set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) &&
           set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1) &&
           set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_EVERY_S) &&
           set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_S) &&
           set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, VANISHED_S * 1000);
}

/* Gives an errno value. */
static int begin_connect(struct dial *dial)
{
    const struct addrinfo *address = dial->current;

    dial->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->socket < 0 || !tune(dial->socket))
        return errno;
    /* With no such port to be had, an ordinary one is still worth a try. */
    if (dial->privileged)
        (void)bindresvport_sa(dial->socket, NULL);
    if (connect(dial->socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    return 0;
}

static void give_up_address(struct dial *dial, int problem)
{
    bool refused = problem == ECONNREFUSED || problem == ECONNRESET;

    /* A refusal says more than the missing route to another of the name's addresses. */
    if (refused || !dial->refused)
        (void)note_failure(dial, "cannot connect", strerror(problem));
    dial->refused |= refused;
    dial->current = dial->current->ai_next;
    hang_up(dial);
}

static int64_t end_of_turn(const struct dial *dial, int64_t now)
{
    int64_t left = 0;

    for (const struct addrinfo *address = dial->current; address; address = address->ai_next)
        left++;
    return left > 1 ? now + (dial->deadline - now) / left : INT64_MAX;
}

static enum dial_state try_addresses(struct dial *dial, int64_t now)
{
    while (dial->current) {
        int problem = begin_connect(dial);
        if (!problem) {
            dial->wake = end_of_turn(dial, now);
            return DIAL_WAITING;
        }
        give_up_address(dial, problem);
    }
    if (!dial->refused || dial->retries == RETRIES)
        return DIAL_FAILED;
    dial->wake = now + (FIRST_PAUSE_MS << dial->retries++);
    return dial->wake < dial->deadline ? DIAL_WAITING : DIAL_FAILED;
}

static enum dial_state start_over(struct dial *dial, int64_t now)
{
    dial->current = dial->addresses;
    dial->refused = false;
    return try_addresses(dial, now);
}

static enum dial_state find_addresses(struct dial *dial, int64_t now)
{
    if (!dial->lookup) {
        dial->addresses = lookup_numeric(dial->host, dial->port);
        if (dial->addresses)
            return start_over(dial, now);
        dial->lookup = lookup_start(dial->host, dial->port);
        if (!dial->lookup)
            return note_failure(dial, "cannot look up the name", strerror(errno));
        dial->wake = INT64_MAX;
    }

    int result = lookup_result(dial->lookup, &dial->addresses);
    if (result == EAI_INPROGRESS)
        return DIAL_WAITING;
    lookup_release(TAKE(dial->lookup));
    if (result != 0)
        return note_failure(dial, "cannot look up the name", gai_strerror(result));
    return start_over(dial, now);
}

enum dial_state dial_step(struct dial *dial, bool ready, int64_t now)
{
    int problem = ETIMEDOUT;
    socklen_t size = sizeof(problem);

    if (!dial->addresses)
        return find_addresses(dial, now);
    if (!ready && now < dial->wake)
        return DIAL_WAITING;
    if (!dial->current)
        return start_over(dial, now);
    if (ready && getsockopt(dial->socket, SOL_SOCKET, SO_ERROR, &problem, &size) != 0)
        problem = errno;
    if (!problem) {
        dial->wake = INT64_MAX;
        return DIAL_CONNECTED;
    }
    give_up_address(dial, problem);
    return try_addresses(dial, now);
}

struct pollfd dial_watch(const struct dial *dial)
{
    if (dial->lookup)
        return (struct pollfd){.fd = lookup_descriptor(dial->lookup), .events = POLLIN};
    return (struct pollfd){.fd = dial->socket, .events = POLLOUT};
}

enum dial_state dial_dropped(struct dial *dial, int64_t now)
{
    give_up_address(dial, ECONNRESET);
    return try_addresses(dial, now);
}

enum dial_state dial_again(struct dial *dial, int64_t now)
{
    hang_up(dial);
    return try_addresses(dial, now);
}

const char *dial_delay(const struct dial *dial)
{
    return dial->lookup ? "cannot look up the name: no answer in time"
                        : "cannot connect: no answer in time";
}

static bool describe_end(int socket, bool peer, char text[ADDRESS_TEXT_SIZE])
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } end = {.v6 = {0}};
    socklen_t size = sizeof(end);

    if ((peer ? getpeername(socket, &end.any, &size) : getsockname(socket, &end.any, &size)) != 0)
        return false;
    if (end.any.sa_family == AF_INET)
        return inet_ntop(AF_INET, &end.v4.sin_addr, text, ADDRESS_TEXT_SIZE) != NULL;
    return inet_ntop(AF_INET6, &end.v6.sin6_addr, text, ADDRESS_TEXT_SIZE) != NULL;
}

bool dial_addresses(const struct dial *dial, char local[ADDRESS_TEXT_SIZE],
                    char peer[ADDRESS_TEXT_SIZE])
{
    return describe_end(dial->socket, false, local) && describe_end(dial->socket, true, peer);
}

void dial_close(struct dial *dial)
{
    hang_up(dial);
    lookup_release(TAKE(dial->lookup));
    if (dial->addresses)
        freeaddrinfo(TAKE(dial->addresses));
    dial->current = NULL;
}
