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

struct visit {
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

static bool run_true(LIBSSH2_SESSION *session, int connection, const struct visit *visit)
{
    if (!choose_algorithms(session) || libssh2_session_handshake(session, connection) ||
        libssh2_userauth_publickey_fromfile(session, visit->user, NULL, visit->key_file, ""))
        return false;

    LIBSSH2_CHANNEL *channel = libssh2_channel_open_session(session);
    return channel && !libssh2_channel_exec(channel, "true") &&
           !libssh2_channel_wait_eof(channel) && !libssh2_channel_wait_closed(channel) &&
           !libssh2_channel_get_exit_status(channel) && !libssh2_session_disconnect(session, "");
}

static void *visit_host(void *data)
{
    struct visit *visit = data;
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(22)};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;

    if (connection < 0)
        return NULL;

    LIBSSH2_SESSION *session = libssh2_session_init();
    visit->succeeded = session && inet_pton(AF_INET, visit->address, &peer.sin_addr) == 1 &&
                       !setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
                       !connect(connection, (struct sockaddr *)&peer, sizeof(peer)) &&
                       run_true(session, connection, visit);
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
    struct visit *visits = calloc((size_t)count, sizeof(*visits));
    for (; visits && started < count; started++) {
        struct visit *visit = &visits[started];
        *visit = (struct visit){.user = argv[1], .key_file = argv[2], .address = argv[3 + started]};
        if (pthread_create(&visit->thread, NULL, visit_host, visit))
            break;
    }
    for (int i = 0; i < started; i++)
        succeeded += !pthread_join(visits[i].thread, NULL) && visits[i].succeeded;
    free(visits);
    if (succeeded < count)
        (void)fprintf(stderr, "floor: %d of %d hosts failed\n", count - succeeded, count);
    return succeeded == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
