/* Against rpcbind and NFS-Ganesha; and against a scripted server for sizes and faults. */
#include "unit.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/mount.h>

#include "remote/rpc.h"
#include "sandbox.h"

#define AUTO_EXPORTS(name) CLEANUP(rpc_exports_free) rpc_exports name = {0}
#define LAST_FRAGMENT 0x80000000U

enum {
    PATIENT_MS = 120 * 1000,
    BRIEF_MS = 300,
    RPCBIND_PORT = 111,
    NFS_PORT = 2049,
};

static struct error error;

static void add_word(struct buffer *out, uint32_t word)
{
    word = htonl(word);
    buffer_add_bytes(out, &word, sizeof(word));
}

static void add_string(struct buffer *out, const char *text)
{
    add_word(out, (uint32_t)strlen(text));
    buffer_add(out, text);
    buffer_add_bytes(out, "\0\0\0", -strlen(text) % 4);
}

static void add_entry(struct buffer *out, const char *text)
{
    add_word(out, true);
    add_string(out, text);
}

/* Reads a call and starts a successful reply of `length` bytes of results. */
static int accept_call(int listener, size_t length, bool privileged_only)
{
    struct sockaddr_in peer = {0};
    int client = accept(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});
    uint32_t call[256];

    if (read(client, call, sizeof(call)) < 8 || (privileged_only && ntohs(peer.sin_port) >= 1024))
        _exit(1);

    uint32_t header[7] = {htonl(LAST_FRAGMENT | (uint32_t)(24 + length)), call[1], htonl(1)};
    if (write(client, header, sizeof(header)) != sizeof(header))
        _exit(1);
    return client;
}

static void answer(int listener, const struct buffer *results, bool privileged_only, int pause_ms)
{
    AUTO_CLOSE int client = accept_call(listener, results->length, privileged_only);
    size_t step = pause_ms ? 1 : results->length;

    for (size_t done = 0; done < results->length; done += step)
        if (write(client, results->data + done, step) < 0 || poll(NULL, 0, pause_ms) < 0)
            _exit(1);
}

/* Asks a scripted rpcbind and MOUNT service. With a pause, the list comes a byte at a time. */
static spark_status ask_script(const struct buffer *list, int pause_ms, rpc_exports *exports)
{
    int port = 0;
    AUTO_CLOSE int rpcbind = listen_on(&(int){RPCBIND_PORT});
    AUTO_CLOSE int mountd = listen_on(&port);
    pid_t server = start_child();

    if (!server) {
        AUTO_BUFFER(address);
        AUTO_BUFFER(results);
        buffer_printf(&address, "127.0.0.1.%d.%d", port / 256, port % 256);
        add_string(&results, buffer_text(&address));
        answer(rpcbind, &results, false, 0);
        answer(mountd, list, true, pause_ms);
        _exit(0);
    }

    spark_status status =
        rpc_mount_exports("127.0.0.1", pause_ms ? BRIEF_MS : PATIENT_MS, exports, &error);
    stop_process(server);
    return status;
}

static void make_list(struct buffer *list, int exports, int clients)
{
    for (int i = 0; i < exports; i++) {
        add_entry(list, "/srv/home");
        for (int j = 0; j < clients; j++)
            add_entry(list, "198.19.1.100");
        add_word(list, false);
    }
    add_word(list, false);
}

TEST(thousands_of_exports_with_hundreds_of_clients_are_read)
{
    AUTO_BUFFER(list);
    AUTO_EXPORTS(exports);

    make_list(&list, 2000, 200);
    assert_ok(ask_script(&list, 0, &exports));
    assert_int_equal(exports.count, 2000);
    assert_int_equal(exports.items[1999].clients.count, 200);
    assert_string_equal(exports.items[1999].clients.items[199], "198.19.1.100");
}

TEST(a_malformed_list_gives_nothing)
{
    AUTO_BUFFER(list);
    AUTO_EXPORTS(exports);

    make_list(&list, 3, 1);
    buffer_truncate(&list, list.length - 4);
    assert_fails(ask_script(&list, 0, &exports), SPARK_FAILED, "malformed");
    add_word(&list, true);
    add_word(&list, UINT32_MAX);
    assert_fails(ask_script(&list, 0, &exports), SPARK_FAILED, "malformed");
    assert_int_equal(exports.count, 0);
}

TEST(a_list_past_the_limit_is_refused)
{
    AUTO_BUFFER(name);
    AUTO_BUFFER(list);
    AUTO_EXPORTS(exports);

    buffer_printf(&name, "%4000s", "");
    while (list.length < (size_t)65 * 1024 * 1024)
        add_entry(&list, buffer_text(&name));
    assert_fails(ask_script(&list, 0, &exports), SPARK_FAILED, "larger than the limit");
}

TEST(a_trickle_does_not_extend_the_deadline)
{
    AUTO_BUFFER(list);
    AUTO_EXPORTS(exports);

    make_list(&list, 10, 1);
    assert_fails(ask_script(&list, 20, &exports), SPARK_FAILED, "no answer in time");
}

TEST(a_server_that_is_off_or_silent_is_named)
{
    assert_fails(rpc_nfs_null("127.0.0.1", PATIENT_MS, &error), SPARK_FAILED,
                 "127.0.0.1, port 2049: cannot connect: Connection refused");

    /* The first connection fills the queue, so the second is never even accepted. */
    AUTO_CLOSE int silent = listen_on(&(int){NFS_PORT});
    assert_int_equal(listen(silent, 0), 0);
    assert_fails(rpc_nfs_null("127.0.0.1", BRIEF_MS, &error), SPARK_FAILED, "no answer in time");
    assert_fails(rpc_nfs_null("127.0.0.1", BRIEF_MS, &error), SPARK_FAILED,
                 "cannot connect: no answer in time");
}

static pid_t start_ganesha(void)
{
    assert_int_equal(mount("tmpfs", "/var/lib", "tmpfs", 0, NULL), 0);
    shell("mkdir -p /var/lib/nfs/ganesha /run/ganesha");
    write_file("ganesha.conf",
               "NFS_CORE_PARAM { Protocols = 3, 4; Enable_NLM = false; Enable_RQUOTA = false; }\n"
               "NFSV4 { Graceless = true; }\n"
               "NFS_KRB5 { Active_krb5 = false; }\n"
               "EXPORT { Export_Id = 1; Path = " SANDBOX "; Pseudo = /data; Protocols = 3, 4;\n"
               "  Access_Type = RO; FSAL { Name = VFS; }\n"
               "  CLIENT { Clients = 198.19.1.7; Access_Type = RW; } }\n");
    return start_process("ganesha.nfsd -F -f " SANDBOX "/ganesha.conf -L " SANDBOX "/ganesha.log");
}

TEST(a_real_server_answers_over_ipv4_and_ipv6)
{
    static const char *const addresses[] = {"127.0.0.1", "::1", "localhost"};
    AUTO_EXPORTS(exports);

    shell("mkdir /run/rpcbind");
    pid_t rpcbind = start_process("rpcbind -f");
    wait_for_port(RPCBIND_PORT);
    assert_fails(rpc_mount_exports("127.0.0.1", PATIENT_MS, &exports, &error), SPARK_FAILED,
                 "no MOUNT service");

    pid_t ganesha = start_ganesha();
    shell(
        "timeout 60 sh -c 'until grep -qs \"SERVER INITIALIZED\" ganesha.log; do sleep 0.05; done'"
        " || ! cat ganesha.log");
    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        assert_ok(rpc_nfs_null(addresses[i], PATIENT_MS, &error));
        assert_ok(rpc_mount_exports(addresses[i], PATIENT_MS, &exports, &error));
        assert_int_equal(exports.count, 1);
        assert_string_equal(exports.items[0].path, SANDBOX);
        assert_int_equal(exports.items[0].clients.count, 1);
        assert_non_null(strstr(exports.items[0].clients.items[0], "198.19.1.7"));
        rpc_exports_free(&exports);
    }
    stop_process(ganesha);
    stop_process(rpcbind);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousands_of_exports_with_hundreds_of_clients_are_read),
        cmocka_unit_test(a_malformed_list_gives_nothing),
        cmocka_unit_test(a_list_past_the_limit_is_refused),
        cmocka_unit_test(a_trickle_does_not_extend_the_deadline),
        cmocka_unit_test(a_server_that_is_off_or_silent_is_named),
        cmocka_unit_test(a_real_server_answers_over_ipv4_and_ipv6),
    };

    sandbox_enter();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
