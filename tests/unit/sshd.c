#include "sshd.h"

#include <crypt.h>
#include <sys/mount.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "remote/keys.h"

static struct error error;
static char *pinned_key;

static void make_accounts(void)
{
    struct crypt_data scratch = {0};
    AUTO_BUFFER(shadow);

    sandbox_replace("/etc/passwd", "root:x:0:0::/:/bin/sh\n"
                                   "sshd:x:990:65534::/run/sshd:/usr/sbin/nologin\n"
                                   "tester:x:4000:4000::" SANDBOX ":/bin/sh\n"
                                   "basher:x:4001:4000::" SANDBOX ":/bin/bash\n");
    buffer_printf(&shadow, "tester:%s:20000::::::\nbasher:*:20000::::::\n",
                  crypt_rn(PASSWORD, "$6$salt", &scratch, sizeof(scratch)));
    sandbox_replace("/etc/shadow", buffer_text(&shadow));
    assert_int_equal(mount("tmpfs", "/etc/pam.d", "tmpfs", 0, "mode=0755"), 0);
    write_file("/etc/pam.d/other", "auth required pam_unix.so nodelay\n"
                                   "account required pam_permit.so\n"
                                   "session required pam_permit.so\n");
}

void sshd_prepare(void)
{
    sandbox_enter();
    make_accounts();
    assert_ok(ssh_key_generate("user", "tester", &error));
    shell("mkdir -m 755 /run/sshd && install -m 644 user.pub authorized");
    shell("ssh-keygen -q -N '' -C '' -t ed25519 -f host_ed25519 && "
          "ssh-keygen -q -N '' -C '' -t ecdsa -f host_ecdsa && "
          "ssh-keygen -q -N '' -C '' -t rsa -b 2048 -f host_rsa && sed -i 's/ $//' host_*.pub");
    pinned_key = read_line("host_ed25519.pub");
}

struct sshd sshd_start(const char *settings)
{
    struct sshd sshd = {.port = free_port()};
    AUTO_BUFFER(config);

    buffer_printf(&config,
                  "%s\nPort %d\nPidFile none\nStrictModes no\nMaxStartups 500\nLogLevel VERBOSE\n"
                  "AuthorizedKeysFile " SANDBOX "/authorized\n",
                  settings, sshd.port);
    if (!strstr(settings, "HostKey "))
        buffer_add(&config, "HostKey " SANDBOX "/host_rsa\nHostKey " SANDBOX "/host_ecdsa\n"
                            "HostKey " SANDBOX "/host_ed25519\n");

    AUTO_BUFFER(path);
    buffer_printf(&path, SANDBOX "/sshd-%d", sshd.port);
    write_file(buffer_text(&path), buffer_text(&config));
    sshd.process = start_process("/usr/sbin/sshd -D -f %s -E %s.log", path.data, path.data);
    wait_for_port(sshd.port);
    return sshd;
}

struct remote_job job_for(int port, const char *command)
{
    static const char *const key_files[] = {"user", NULL};
    static const struct remote_credentials credentials = {.key_files = key_files};
    struct remote_job job = {
        .address = port ? "127.0.0.1" : NULL,
        .port = port,
        .user = "tester",
        .host_key = pinned_key,
        .credentials = &credentials,
        .limit_ms = PATIENT_MS,
        .output_limit = (size_t)16 * MEGABYTE,
    };

    buffer_add(&job.command, command);
    return job;
}

void run_jobs(struct remote_job *jobs, size_t count, int parallel, int64_t timeout_ms)
{
    CLEANUP(remote_pool_free) struct remote_pool *pool = NULL;
    struct remote_job *finished;

    assert_ok(remote_pool_new(parallel, timeout_ms, &pool, &error));
    for (size_t i = 0; i < count; i++)
        assert_ok(remote_pool_add(pool, &jobs[i], &error));
    for (size_t i = 0; i <= count; i++) {
        assert_ok(remote_pool_next(pool, &finished, &error));
        assert_int_equal(finished != NULL, i < count);
    }
}

void run_job(struct remote_job *job)
{
    run_jobs(job, 1, 1, PATIENT_MS);
}

void assert_outcome(const struct remote_job *job, enum remote_outcome outcome, const char *words)
{
    if (job->outcome != outcome || !strstr(job->detail, words))
        fail_msg("wanted outcome %d with '%s', got %d with '%s'", outcome, words, job->outcome,
                 job->detail);
    if (outcome != REMOTE_EXITED)
        assert_int_not_equal(job->exit_status, 0);
}

void assert_exited(const struct remote_job *job, int status, const char *out)
{
    assert_outcome(job, REMOTE_EXITED, "");
    assert_int_equal(job->exit_status, status);
    assert_string_equal(buffer_text(&job->out), out);
}

void overlook_leaks(bool overlook)
{
#ifdef __SANITIZE_ADDRESS__
    (overlook ? __lsan_disable : __lsan_enable)();
#else
    (void)overlook;
#endif
}
