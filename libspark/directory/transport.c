/*
 * The socket under libldap. libldap's own can block for ever in a TLS handshake or in half a
 * message, and raises SIGPIPE.
 */
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/date.h"
#include "directory/connection.h"

#include <openldap.h>

static int64_t timeout_of(const struct directory *directory)
{
    return setting_number(directory->settings, "directory.timeout");
}

void transport_renew_deadline(struct directory *directory)
{
    directory->deadline = monotonic_ms() + timeout_of(directory) * 1000;
}

static bool wait_for(const struct directory *directory, int socket, short events)
{
    for (;;) {
        int64_t left = directory->deadline - monotonic_ms();
        int ready = left > 0 ? poll(&(struct pollfd){socket, events, 0}, 1, (int)left) : 0;
        if (ready == 0)
            errno = ETIMEDOUT;
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
}

static int socket_of(const Sockbuf_IO_Desc *layer)
{
    ber_socket_t socket = -1;

    ber_sockbuf_ctrl(layer->sbiod_sb, LBER_SB_OPT_GET_FD, &socket);
    return socket;
}

static int layer_setup(Sockbuf_IO_Desc *layer, void *directory)
{
    layer->sbiod_pvt = directory;
    return 0;
}

static int layer_control(Sockbuf_IO_Desc *layer, int option, void *argument)
{
    (void)layer;
    (void)option;
    (void)argument;
    return 0;
}

static ber_slen_t layer_read(Sockbuf_IO_Desc *layer, void *bytes, ber_len_t length)
{
    struct directory *directory = layer->sbiod_pvt;
    int socket = socket_of(layer);
    ssize_t count;

    do
        count = recv(socket, bytes, length, MSG_DONTWAIT);
    while (count < 0 && errno == EAGAIN && wait_for(directory, socket, POLLIN));
    if (count <= 0)
        directory->socket_error = count < 0 ? errno : ECONNRESET;
    return count;
}

static ber_slen_t layer_write(Sockbuf_IO_Desc *layer, void *bytes, ber_len_t length)
{
    struct directory *directory = layer->sbiod_pvt;
    int socket = socket_of(layer);
    ssize_t count;

    transport_renew_deadline(directory);
    do
        count = send(socket, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    while (count < 0 && errno == EAGAIN && !directory->socket_error &&
           wait_for(directory, socket, POLLOUT));
    if (count < 0 && !directory->socket_error)
        directory->socket_error = errno;
    if (count < 0)
        errno = directory->socket_error;
    return count;
}

static int layer_close(Sockbuf_IO_Desc *layer)
{
    int socket = socket_of(layer);

    return socket < 0 ? 0 : close(socket);
}

static const Sockbuf_IO timed_layer = {
    .sbi_setup = layer_setup,
    .sbi_ctrl = layer_control,
    .sbi_read = layer_read,
    .sbi_write = layer_write,
    .sbi_close = layer_close,
};

/* Gives 0 or an errno. */
static int connect_socket(struct directory *directory, int socket, const struct addrinfo *address)
{
    int cause = 0;

    transport_renew_deadline(directory);
    if (setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        (connect(socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        !wait_for(directory, socket, POLLOUT) ||
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)}) != 0)
        return errno;
    return cause;
}

static spark_status connect_host(struct directory *directory, const LDAPURLDesc *url,
                                 int *connected, struct error *error)
{
    struct addrinfo *addresses;
    char port[16];

    (void)snprintf(port, sizeof(port), "%d", url->lud_port);
    int cause = getaddrinfo(url->lud_host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                            &addresses);
    if (cause != 0)
        return fail(error, DIRECTORY_FAILED,
                    "cannot find the host: %s; check directory.uri and DNS", gai_strerror(cause));
    for (const struct addrinfo *at = addresses; at && *connected < 0; at = at->ai_next) {
        int attempt = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        cause = attempt < 0 ? errno : connect_socket(directory, attempt, at);
        if (cause == 0)
            *connected = attempt;
        else
            close_descriptor(&attempt);
    }
    freeaddrinfo(addresses);
    if (*connected < 0)
        return fail(error, DIRECTORY_FAILED,
                    "cannot connect: %s; check that the server is up and port %s is open",
                    strerror(cause), port);
    return SPARK_OK;
}

/* Also undoes whatever ldap.conf, ldaprc or the environment say about these. */
static bool set_options(const struct directory *directory)
{
    LDAP *ldap = directory->ldap;
    struct timeval timeout = {.tv_sec = timeout_of(directory)};

    return ldap_set_option(ldap, LDAP_OPT_PROTOCOL_VERSION, &(int){LDAP_VERSION3}) == 0 &&
           ldap_set_option(ldap, LDAP_OPT_REFERRALS, LDAP_OPT_OFF) == 0 &&
           ldap_set_option(ldap, LDAP_OPT_RESTART, LDAP_OPT_ON) == 0 &&
           ldap_set_option(ldap, LDAP_OPT_DEREF, &(int){LDAP_DEREF_NEVER}) == 0 &&
           ldap_set_option(ldap, LDAP_OPT_TIMELIMIT, &(int){LDAP_NO_LIMIT}) == 0 &&
           ldap_set_option(ldap, LDAP_OPT_TIMEOUT, &timeout) == 0;
}

spark_status transport_open(struct directory *directory, const LDAPURLDesc *url,
                            struct error *error)
{
    Sockbuf *layers = NULL;
    int socket = -1;

    directory->socket_error = 0;
    TRY(connect_host(directory, url, &socket, error));
    if (ldap_init_fd(socket, LDAP_PROTO_EXT, directory->uri, &directory->ldap) != LDAP_SUCCESS ||
        ldap_get_option(directory->ldap, LDAP_OPT_SOCKBUF, &layers) != 0 ||
        ber_sockbuf_add_io(layers, (Sockbuf_IO *)&timed_layer, LBER_SBIOD_LEVEL_PROVIDER,
                           directory) != 0) {
        close_descriptor(&socket);
        return fail(error, SYSTEM_ERROR, "libldap cannot take over the connection");
    }
    /* Without this, each entry costs a poll and two reads. */
    if (ber_sockbuf_add_io(layers, &ber_sockbuf_io_readahead, LBER_SBIOD_LEVEL_PROVIDER, NULL) != 0)
        return fail_memory(error);
    if (!set_options(directory))
        return fail(error, SYSTEM_ERROR, "libldap refuses the connection's options");
    return SPARK_OK;
}

void transport_close(struct directory *directory)
{
    if (directory->ldap)
        (void)ldap_unbind_ext(TAKE(directory->ldap), NULL, NULL);
}

bool transport_is_lost(const struct directory *directory, int code)
{
    return directory->socket_error || code == LDAP_TIMEOUT || code == LDAP_SERVER_DOWN;
}

const char *transport_explain(struct directory *directory, int code)
{
    struct buffer *out = &directory->explanation;
    char *words = NULL;

    buffer_truncate(out, 0);
    if (code == LDAP_TIMEOUT || directory->socket_error == ETIMEDOUT) {
        buffer_printf(out,
                      "no answer in %" PRId64 " s; check the server, or raise directory.timeout",
                      timeout_of(directory));
        return buffer_text(out);
    }
    if (transport_is_lost(directory, code))
        return "the server closed the connection; check that it is up, and try again";
    buffer_add(out, ldap_err2string(code));
    if (ldap_get_option(directory->ldap, LDAP_OPT_DIAGNOSTIC_MESSAGE, &words) == 0 &&
        !is_blank(words))
        buffer_printf(out, " (%.*s)", (int)strcspn(words, "\n"), words);
    ldap_memfree(words);
    return buffer_text(out);
}
