/*
 * The least that reaching a fleet can cost: one libssh2 connection to each host, all at once, each
 * running `true`. It shares no code with sparklab, only its key exchange, cipher and MAC.
 *
 *   floor USER KEY_FILE ADDRESS...
 */
#include <arpa/inet.h>
#include <libssh2.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct host_run {
    pthread_t thread;
    const char *user, *key_file, *address;
    bool succeeded;
};

static bool choose_algorithms(LIBSSH2_SESSION *session)
{
    return !libssh2_session_method_pref(session, LIBSSH2_METHOD_HOSTKEY, "ssh-ed25519") &&
           !libssh2_session_method_pref(session, LIBSSH2_METHOD_CRYPT_CS, "aes128-ctr") &&
           !libssh2_session_method_pref(session, LIBSSH2_METHOD_CRYPT_SC, "aes128-ctr") &&
           !libssh2_session_method_pref(session, LIBSSH2_METHOD_MAC_CS, "hmac-sha2-256") &&
           !libssh2_session_method_pref(session, LIBSSH2_METHOD_MAC_SC, "hmac-sha2-256");
}

static bool run_true(LIBSSH2_SESSION *session, int connection, const struct host_run *run)
{
    if (!choose_algorithms(session) || libssh2_session_handshake(session, connection) ||
        libssh2_userauth_publickey_fromfile(session, run->user, NULL, run->key_file, ""))
        return false;

    LIBSSH2_CHANNEL *channel = libssh2_channel_open_session(session);
    return channel && !libssh2_channel_exec(channel, "true") &&
           !libssh2_channel_wait_eof(channel) && !libssh2_channel_wait_closed(channel) &&
           !libssh2_channel_get_exit_status(channel) && !libssh2_session_disconnect(session, "");
}

static void *run_on_host(void *data)
{
    struct host_run *run = data;
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(22)};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;

    if (connection < 0)
        return NULL;

    LIBSSH2_SESSION *session = libssh2_session_init();
    run->succeeded = session && inet_pton(AF_INET, run->address, &peer.sin_addr) == 1 &&
                     !setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
                     !connect(connection, (struct sockaddr *)&peer, sizeof(peer)) &&
                     run_true(session, connection, run);
    if (session)
        (void)libssh2_session_free(session);
    (void)close(connection);
    return NULL;
}

int main(int argc, char **argv)
{
    int started = 0;
    int succeeded = 0;

    if (argc < 4 || libssh2_init(0))
        return EXIT_FAILURE;

    int count = argc - 3;
    struct host_run *runs = calloc((size_t)count, sizeof(*runs));
    for (; runs && started < count; started++) {
        struct host_run *run = &runs[started];
        *run =
            (struct host_run){.user = argv[1], .key_file = argv[2], .address = argv[3 + started]};
        if (pthread_create(&run->thread, NULL, run_on_host, run))
            break;
    }
    for (int i = 0; i < started; i++)
        succeeded += !pthread_join(runs[i].thread, NULL) && runs[i].succeeded;
    free(runs);
    if (succeeded < count)
        (void)fprintf(stderr, "floor: %d of %d hosts failed\n", count - succeeded, count);
    return succeeded == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
