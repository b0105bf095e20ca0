/* What happens once a command runs. Most tests run twice: over SSH, and on this machine. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "sshd.h"

static struct error error;
static struct sshd sshd;
static int port; /* of the group that is running */

static void fill(struct buffer *buffer, size_t length)
{
    for (uint32_t word = 1; buffer->length < length; word = word * 1664525 + 1013904223)
        buffer_add_bytes(buffer, &word, sizeof(word));
}

TEST(gives_both_streams_and_the_status)
{
    AUTO_JOB(job, port, "read -r line; echo \"it's $line\"; printf 'no\\036 end\\036' >&2; exit 7");

    buffer_add(&job.input, "here\n");
    run_job(&job);
    assert_exited(&job, 7, "it's here\n");
    assert_string_equal(buffer_text(&job.err), "no\036 end\036");
    assert_null(job.command.data);
    assert_null(job.input.data);
}

TEST(success_is_seen_whatever_the_command_does_to_its_shell)
{
    static const char *const commands[] = {
        "", "# comment", "exit 0", "exec true", "exec >&- 2>&-", "trap 'exit 0' EXIT; false",
    };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        AUTO_JOB(job, port, commands[i]);
        job.user = i % 2 ? "basher" : "tester";
        job.output_limit = 0;
        run_job(&job);
        assert_exited(&job, 0, "");
        assert_false(job.truncated);
    }
}

TEST(megabytes_on_stderr_do_not_hide_the_status)
{
    AUTO_JOB(job, port, "head -c 4194304 /dev/zero >&2; exit 3");

    run_job(&job);
    assert_exited(&job, 3, "");
    assert_int_equal(job.err.length, 4 * MEGABYTE);
}

TEST(both_streams_are_drained_while_input_is_written)
{
    AUTO_JOB(job, port, "perl -e 'print, print STDERR while read STDIN, $_, 9999'");
    AUTO_BUFFER(sent);

    fill(&sent, (size_t)8 * MEGABYTE);
    buffer_add_buffer(&job.input, &sent);
    run_job(&job);
    assert_outcome(&job, REMOTE_EXITED, "");
    assert_int_equal(job.exit_status, 0);
    assert_int_equal(job.out.length, sent.length);
    assert_int_equal(job.err.length, sent.length);
    assert_true(memcmp(job.out.data, sent.data, sent.length) == 0);
    assert_true(memcmp(job.err.data, sent.data, sent.length) == 0);
}

TEST(a_command_that_only_reads_gets_all_its_input)
{
    AUTO_JOB(job, port, "wc -c");

    fill(&job.input, (size_t)8 * MEGABYTE);
    run_job(&job);
    assert_exited(&job, 0, "8388608\n");
}

TEST(a_command_that_ignores_its_input_gives_its_status)
{
    AUTO_JOB(job, port, "exec <&-; echo bye; exit 5");

    fill(&job.input, (size_t)8 * MEGABYTE);
    run_job(&job);
    assert_exited(&job, 5, "bye\n");
}

TEST(endless_output_ends_the_job)
{
    AUTO_JOB(job, port, "yes");

    job.output_limit = 1000;
    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "more than the limit");
    assert_int_equal(job.out.length, 1000);
}

TEST(excess_can_be_dropped)
{
    AUTO_JOB(job, port, "echo 123456; head -c 3000000 /dev/zero >&2");

    job.output_limit = 4;
    job.drop_excess = true;
    run_job(&job);
    assert_exited(&job, 0, "1234");
    assert_int_equal(job.err.length, 4);
    assert_true(job.truncated);
}

TEST(the_time_limit_ends_a_command_that_keeps_writing)
{
    AUTO_JOB(job, port, "yes");

    job.output_limit = 10;
    job.drop_excess = true;
    job.limit_ms = BRIEF_MS;
    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "did not finish within 0.3 s");
}

TEST(silence_ends_a_command)
{
    AUTO_JOB(job, port, "perl -e 'vec($out, 1, 1) = 1; select $out, undef, undef, 600'");

    job.silence_ms = BRIEF_MS;
    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "silent for 0.3 s");
}

TEST(death_by_a_signal_is_no_status)
{
    AUTO_JOB(job, port, "kill -KILL $$");

    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "signal KILL");
}

static spark_status prepare_echo(struct remote_job *job, struct error *problem)
{
    if (job->data)
        return fail(problem, BAD_VALUE, "bad template");
    buffer_printf(&job->command, "echo from %s to %s", job->local_address, job->peer_address);
    return SPARK_OK;
}

TEST(prepare_fills_the_command_and_its_failure_is_reported)
{
    CLEANUP(remote_pool_free) struct remote_pool *pool = NULL;
    AUTO_JOB(job, port, "");
    struct remote_job *finished;

    job.address = port ? "127.0.0.9" : NULL;
    job.prepare = prepare_echo;
    job.data = &job;
    assert_ok(remote_pool_new(1, PATIENT_MS, &pool, &error));
    assert_ok(remote_pool_add(pool, &job, &error));
    assert_fails(remote_pool_next(pool, &finished, &error), SPARK_INVALID, "bad template");
    assert_ok(remote_pool_next(pool, &finished, &error));
    assert_ptr_equal(finished, &job);
    assert_outcome(&job, REMOTE_BROKEN, "bad template");

    remote_job_clear(&job);
    job.data = NULL;
    assert_ok(remote_pool_add(pool, &job, &error));
    assert_ok(remote_pool_next(pool, &finished, &error));
    assert_exited(&job, 0, port ? "from 127.0.0.1 to 127.0.0.9\n" : "from to\n");
}

TEST(a_killed_sshd_session_is_broken)
{
    AUTO_JOB(job, port, "kill -KILL $PPID");

    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "connection was lost");
}

TEST(a_frozen_sshd_session_is_left_behind)
{
    AUTO_JOB(job, port, "head -c 1; echo $PPID >drop/session; kill -STOP $PPID");

    shell("mkdir -m 777 drop");
    fill(&job.input, (size_t)8 * MEGABYTE);
    job.silence_ms = 2000;
    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "silent");
    shell("until [ -s drop/session ]; do sleep 0.01; done; kill -KILL $(cat drop/session)");
}

/* To libssh2, this looks the same as a channel that closes with no status at all. */
TEST(a_status_of_zero_that_is_not_the_commands_is_broken)
{
    struct sshd forcing = sshd_start("ForceCommand true");
    AUTO_JOB(job, forcing.port, "echo never run");

    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "without an exit status");
    stop_process(forcing.process);
}

TEST(new_session_keys_in_mid_command_lose_nothing)
{
    struct sshd rekeying = sshd_start("RekeyLimit 256K");
    AUTO_JOB(job, rekeying.port, "cat");

    fill(&job.input, (size_t)4 * MEGABYTE);
    /* libssh2 1.10 loses its copy of the host's key at each renewal. */
    overlook_leaks(true);
    run_job(&job);
    overlook_leaks(false);
    assert_outcome(&job, REMOTE_EXITED, "");
    assert_int_equal(job.out.length, 4 * MEGABYTE);
    stop_process(rekeying.process);
}

TEST(an_overlong_command_is_refused)
{
    AUTO_JOB(job, port, "");

    buffer_printf(&job.command, "true %40000s", "");
    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "longer than the limit");
}

TEST(a_local_command_ends_with_its_children_and_is_reaped)
{
    AUTO_JOB(job, 0, "exec 9>held; flock 9; sleep 600 & echo $$; yes >&2");

    job.output_limit = MEGABYTE;
    run_job(&job);
    assert_outcome(&job, REMOTE_BROKEN, "more than the limit");
    shell("flock -w 60 held true");
    assert_int_equal(waitpid((pid_t)strtol(buffer_text(&job.out), NULL, 10), NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

TEST(a_local_command_inherits_no_ignored_signal_or_descriptor)
{
    AUTO_JOB(job, 0, "[ -e /proc/self/fd/77 ] || kill -PIPE $$");
    AUTO_CLOSE int stray = dup2(STDERR_FILENO, 77);

    assert_int_equal(stray, 77);
    assert_true(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    run_job(&job);
    assert_true(signal(SIGPIPE, SIG_DFL) == SIG_IGN);
    assert_outcome(&job, REMOTE_BROKEN, "signal PIPE");
}

int main(void)
{
    const struct CMUnitTest anywhere[] = {
        cmocka_unit_test(gives_both_streams_and_the_status),
        cmocka_unit_test(success_is_seen_whatever_the_command_does_to_its_shell),
        cmocka_unit_test(megabytes_on_stderr_do_not_hide_the_status),
        cmocka_unit_test(both_streams_are_drained_while_input_is_written),
        cmocka_unit_test(a_command_that_only_reads_gets_all_its_input),
        cmocka_unit_test(a_command_that_ignores_its_input_gives_its_status),
        cmocka_unit_test(endless_output_ends_the_job),
        cmocka_unit_test(excess_can_be_dropped),
        cmocka_unit_test(the_time_limit_ends_a_command_that_keeps_writing),
        cmocka_unit_test(silence_ends_a_command),
        cmocka_unit_test(death_by_a_signal_is_no_status),
        cmocka_unit_test(prepare_fills_the_command_and_its_failure_is_reported),
    };
    const struct CMUnitTest particular[] = {
        cmocka_unit_test(a_killed_sshd_session_is_broken),
        cmocka_unit_test(a_frozen_sshd_session_is_left_behind),
        cmocka_unit_test(a_status_of_zero_that_is_not_the_commands_is_broken),
        cmocka_unit_test(new_session_keys_in_mid_command_lose_nothing),
        cmocka_unit_test(an_overlong_command_is_refused),
        cmocka_unit_test(a_local_command_ends_with_its_children_and_is_reaped),
        cmocka_unit_test(a_local_command_inherits_no_ignored_signal_or_descriptor),
    };

    sshd_prepare();
    sshd = sshd_start("");
    int failures = cmocka_run_group_tests_name("local", anywhere, NULL, NULL);
    port = sshd.port;
    failures += cmocka_run_group_tests_name("ssh", anywhere, NULL, NULL);
    failures += cmocka_run_group_tests(particular, NULL, NULL);
    stop_process(sshd.process);
    return failures != 0;
}
