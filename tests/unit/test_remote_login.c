/* Host keys and credentials. */
#include <libssh2.h>
#include <signal.h>

#include "remote/keys.h"
#include "sshd.h"

#define KEY_FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct error error;
static struct sshd sshd;

static void assert_login(int port, struct remote_credentials credentials, const char *refusal)
{
    AUTO_JOB(job, port, "id -un");

    job.credentials = &credentials;
    run_job(&job);
    if (refusal)
        assert_outcome(&job, REMOTE_LOGIN_FAILED, refusal);
    else
        assert_exited(&job, 0, "tester\n");
}

static void assert_shows_key(int port, const char *pinned, const char *file)
{
    AUTO_JOB(job, port, "true");
    AUTO_FREE char *key = read_line(file);
    AUTO_BUFFER(fingerprint);

    job.host_key = pinned;
    run_job(&job);
    assert_ok(ssh_key_fingerprint(key, &fingerprint, &error));
    assert_outcome(&job, pinned ? REMOTE_KEY_MISMATCH : REMOTE_KEY_SEEN, fingerprint.data);
    assert_string_equal(buffer_text(&job.seen_host_key), key);
}

TEST(any_one_of_the_hosts_keys_can_be_the_pinned_one)
{
    static const char *const files[] = {"host_ed25519.pub", "host_ecdsa.pub", "host_rsa.pub"};
    struct sshd host = sshd_start("HostKeyAlgorithms +ssh-rsa");

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_JOB(job, host.port, "echo in");
        AUTO_FREE char *key = read_line(files[i]);
        job.host_key = key;
        run_job(&job);
        assert_exited(&job, 0, "in\n");
    }
    stop_process(host.process);
}

TEST(with_nothing_pinned_the_best_key_is_shown)
{
    struct sshd older = sshd_start("HostKey " SANDBOX "/host_rsa\nHostKey " SANDBOX "/host_ecdsa");

    assert_shows_key(sshd.port, NULL, "host_ed25519.pub");
    assert_shows_key(older.port, NULL, "host_ecdsa.pub");
    stop_process(older.process);
}

TEST(a_changed_key_is_refused_before_any_login)
{
    struct sshd host = sshd_start("HostKey " SANDBOX "/host_ed25519\nLogLevel DEBUG1");
    AUTO_FREE char *same_type = read_line("user.pub");
    AUTO_FREE char *other_type = read_line("host_ecdsa.pub");

    assert_shows_key(host.port, same_type, "host_ed25519.pub");
    assert_shows_key(host.port, other_type, "host_ed25519.pub");
    assert_shows_key(host.port, "", "host_ed25519.pub");
    shell("! grep -q userauth-request sshd-%d.log", host.port);
    assert_login(host.port, (struct remote_credentials){.key_files = KEY_FILES("user")}, NULL);
    shell("grep -q userauth-request sshd-%d.log", host.port);
    shell("grep -q 'algorithm: curve25519' sshd-%d.log", host.port);
    shell("grep -q 'cipher: aes128-ctr MAC: hmac-sha2-256 ' sshd-%d.log", host.port);
    stop_process(host.process);
}

TEST(other_algorithms_serve_when_the_preferred_are_off)
{
    struct sshd strict = sshd_start("Ciphers aes256-ctr\nMACs hmac-sha2-512\n"
                                    "KexAlgorithms ecdh-sha2-nistp384");
    struct sshd alien = sshd_start("Ciphers 3des-cbc");
    AUTO_JOB(job, alien.port, "true");

    /* libssh2 1.11.1 loses the peer's key in this key exchange. */
    overlook_leaks(true);
    assert_login(strict.port, (struct remote_credentials){.key_files = KEY_FILES("user")}, NULL);
    overlook_leaks(false);
    run_job(&job);
    assert_outcome(&job, REMOTE_UNREACHABLE, "share no algorithm");
    stop_process(strict.process);
    stop_process(alien.process);
}

TEST(key_files_are_tried_in_turn)
{
    struct remote_credentials credentials = {.key_files = KEY_FILES("stranger1")};

    assert_login(sshd.port, credentials, "the login as tester was refused");
    credentials.key_files = KEY_FILES("missing");
    assert_login(sshd.port, credentials, "missing cannot be read");
    credentials.key_files = KEY_FILES("user.pub");
    assert_login(sshd.port, credentials, "user.pub is not a private key");
    credentials.key_files = KEY_FILES("missing", "user.pub", "stranger1", "locked", "user");
    assert_login(sshd.port, credentials, NULL);
}

TEST(ecdsa_keys_work_in_both_formats)
{
    shell("ssh-keygen -q -N '' -t ecdsa -f ecdsa && ssh-keygen -q -N '' -t ecdsa -m PEM -f pem && "
          "cat ecdsa.pub pem.pub >>authorized");
    /* libssh2 1.10 loses one of libcrypto's numbers when it reads such a key. */
    overlook_leaks(true);
    assert_login(sshd.port, (struct remote_credentials){.key_files = KEY_FILES("ecdsa")}, NULL);
    overlook_leaks(false);
    assert_login(sshd.port, (struct remote_credentials){.key_files = KEY_FILES("pem")}, NULL);
}

TEST(an_rsa_key_works_or_is_explained)
{
    struct remote_credentials credentials = {.key_files = KEY_FILES("host_rsa")};
    struct sshd lenient = sshd_start("PubkeyAcceptedAlgorithms +ssh-rsa");

    shell("cat host_rsa.pub >>authorized");
    assert_login(sshd.port, credentials, libssh2_version(0x010b00) ? NULL : "RSA keys cannot work");
    assert_login(lenient.port, credentials, NULL);
    stop_process(lenient.process);
}

TEST(an_encrypted_key_needs_its_passphrase)
{
    struct remote_credentials credentials = {.key_files = KEY_FILES("locked")};

    assert_login(sshd.port, credentials, "locked needs a passphrase");
    credentials.passphrase = "wrong";
    assert_login(sshd.port, credentials, "locked does not open with this passphrase");
    credentials.key_files = KEY_FILES("locked", "user");
    assert_login(sshd.port, credentials, NULL);
    credentials.key_files = KEY_FILES("locked");
    credentials.passphrase = "open sesame";
    assert_login(sshd.port, credentials, NULL);
}

static pid_t start_agent(void)
{
    shell("rm -f agent");
    assert_int_equal(setenv("SSH_AUTH_SOCK", SANDBOX "/agent", 1), 0);

    pid_t agent = start_process("ssh-agent -D -a agent >/dev/null");
    shell("until ssh-add -q stranger? 2>/dev/null; do kill -0 %d || exit; sleep 0.01; done", agent);
    return agent;
}

TEST(an_agent_may_hold_more_keys_than_the_host_lets_one_try)
{
    struct remote_credentials credentials = {.use_agent = true};
    pid_t agent = start_agent();

    assert_login(sshd.port, credentials, "was refused");
    assert_login(sshd.port, (struct remote_credentials){.use_agent = true, .password = PASSWORD},
                 NULL);
    shell("ssh-add -q user");
    assert_login(sshd.port, credentials, NULL);
    assert_login(sshd.port, (struct remote_credentials){0}, "was refused");
    stop_process(agent);
    assert_login(sshd.port, credentials, "agent does not answer");
}

TEST(a_frozen_agent_is_given_up)
{
    const struct remote_credentials credentials = {.use_agent = true};
    AUTO_JOB(job, sshd.port, "true");
    pid_t agent = start_agent();

    assert_int_equal(kill(agent, SIGSTOP), 0);
    job.credentials = &credentials;
    run_jobs(&job, 1, 1, 5000);
    assert_outcome(&job, REMOTE_LOGIN_FAILED, "agent does not answer");
    stop_process(agent);
}

static void assert_password(const char *settings, const char *method)
{
    struct sshd host = sshd_start(settings);

    assert_login(host.port, (struct remote_credentials){.password = "wrong"}, "was refused");
    assert_login(host.port, (struct remote_credentials){.password = PASSWORD}, NULL);
    shell("[ $(grep -cE '^Failed (password|keyboard)' sshd-%d.log) = 1 ]", host.port);
    shell("grep -q 'Accepted %s' sshd-%d.log", method, host.port);
    stop_process(host.process);
}

TEST(a_password_is_tried_once_by_a_method_that_the_host_has)
{
    struct sshd keys_only =
        sshd_start("PasswordAuthentication no\nKbdInteractiveAuthentication no");

    assert_password("UsePAM yes", "password");
    assert_password("UsePAM yes\nPasswordAuthentication no", "keyboard-interactive");
    assert_login(keys_only.port, (struct remote_credentials){.password = PASSWORD},
                 "takes no passwords");
    stop_process(keys_only.process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_of_the_hosts_keys_can_be_the_pinned_one),
        cmocka_unit_test(with_nothing_pinned_the_best_key_is_shown),
        cmocka_unit_test(a_changed_key_is_refused_before_any_login),
        cmocka_unit_test(other_algorithms_serve_when_the_preferred_are_off),
        cmocka_unit_test(key_files_are_tried_in_turn),
        cmocka_unit_test(ecdsa_keys_work_in_both_formats),
        cmocka_unit_test(an_rsa_key_works_or_is_explained),
        cmocka_unit_test(an_encrypted_key_needs_its_passphrase),
        cmocka_unit_test(an_agent_may_hold_more_keys_than_the_host_lets_one_try),
        cmocka_unit_test(a_frozen_agent_is_given_up),
        cmocka_unit_test(a_password_is_tried_once_by_a_method_that_the_host_has),
    };

    sshd_prepare();
    shell(
        "for i in 1 2 3 4 5 6 7 8; do ssh-keygen -q -N '' -t ed25519 -f stranger$i; done && "
        "ssh-keygen -q -a 2 -N 'open sesame' -t ed25519 -f locked && cat locked.pub >>authorized");
    sshd = sshd_start("");
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    stop_process(sshd.process);
    return failures != 0;
}
