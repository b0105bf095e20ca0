/*
 * fio and iperf3 on the hosts. Each runs under a watcher of executor/bench.pl, which kills it when
 * the work is stopped, when its time is up, or when the sparklab that waits for it is gone.
 */
#include <signal.h>

#include "base/date.h"
#include "jobs/bench/bench.h"
#include "steps/programs.h"

enum {
    IPERF_STREAMS = 8,
    LINK_GRACE_SECONDS = 60,
    /* Past its time by this much, fio is taken to hang. */
    FIO_GRACE_SECONDS = 300,
    LONGEST_PASS_SECONDS = 3300,
    LISTEN_SECONDS = 30,
    OPEN_SECONDS = 120,
    RESUME_SECONDS = 240,
    KILL_SECONDS = 10,
    WORDS_SHOWN = 600,
};

static void set_judge(struct step *step, struct bench_task *task,
                      const char *(*judge)(struct plan *, const struct step *, void *))
{
    step->judge = judge;
    step->data = task;
}

static const char *failure_of(struct plan *plan, const struct step *step)
{
    return step->outcome == STEP_DONE
               ? NULL
               : plan_text(plan, "cannot %s: %s", step->text, field_at(&step->answer, 0));
}

static const char *note_launch(struct plan *plan, const struct step *step, void *data)
{
    ((struct bench_task *)data)->launched_at = monotonic_ms();
    return failure_of(plan, step);
}

/* Its judge makes it the last step of a request, as it must be: the watcher keeps the pipe open. */
static void plan_launch(struct plan *plan, struct bench_task *task, const char *name,
                        int64_t seconds, bool is_awaited, const char *const *command)
{
    const char *tool = bench_path(plan, task, name);
    const char *what = plan_text(plan, "start %s", name);

    (void)plan_step(plan, what, "file_remove", WORDS(tool));
    (void)plan_step(plan, what, "file_remove", WORDS(plan_text(plan, "%s.status", tool)));

    struct step *step = plan_step(plan, what, "bench_start",
                                  WORDS(bench_path(plan, task, ""), tool,
                                        plan_number(plan, seconds), is_awaited ? "1" : "0"));
    step_add_words(plan, step, command);
    set_judge(step, task, note_launch);
}

/* From an answer of bench_result. */
static const char *tool_failure(struct plan *plan, const struct step *step, const char *tool)
{
    const char *log = field_at(&step->answer, 1);
    size_t length = strlen(log);

    if (reported_number(field_at(&step->answer, 0)) == SIGKILL)
        return plan_text(plan, "%s failed: it hung, and was killed", tool);
    while (length && log[length - 1] == '\n')
        length--;

    size_t start = length > WORDS_SHOWN ? length - WORDS_SHOWN : 0;
    return plan_text(plan, "%s failed: %.*s", tool, (int)(length - start), log + start);
}

static const char *expect_running(struct plan *plan, const struct step *step, void *data)
{
    const struct bench_task *task = data;

    return step->outcome == STEP_DONE && *field_at(&step->answer, 0)
               ? tool_failure(plan, step, task->part ? "fio" : "iperf3")
               : failure_of(plan, step);
}

static const char *expect_success(struct plan *plan, const struct step *step, void *data)
{
    (void)data;
    return step->outcome == STEP_DONE && !streq(field_at(&step->answer, 0), "0")
               ? tool_failure(plan, step, "fio")
               : failure_of(plan, step);
}

/* Both bench_result and run_program give the output second. */
static const char *keep_output(struct plan *plan, const struct step *step, void *data)
{
    buffer_add(&((struct bench_task *)data)->output, field_at(&step->answer, 1));
    return failure_of(plan, step);
}

/* Waits up to these seconds for the tool's end; with 0, it only looks. */
static struct step *plan_result(struct plan *plan, const struct bench_task *task, const char *what,
                                const char *name, int64_t seconds)
{
    struct step *step = plan_step(plan, what, "bench_result",
                                  WORDS(bench_path(plan, task, name), seconds ? "1" : "0"));

    step->seconds = seconds;
    return step;
}

/* Waits until a line of shell, given the tool's link and a word, says that the tool is at work. */
static void plan_await(struct plan *plan, struct bench_task *task, const char *name,
                       int64_t seconds, const char *test, const char *word)
{
    const char *what = plan_text(plan, "start %s", name);

    plan_run(plan, what, seconds,
             WORDS("sh", "-c", plan_text(plan, "%s || test -L \"$1.status\"", test), "sh",
                   bench_path(plan, task, name), word))
        ->is_repeated = true;
    set_judge(plan_result(plan, task, what, name, 0), task, expect_running);
}

static void require_work(struct plan *plan, const struct bench_task *task)
{
    if (!fact_exists(plan, bench_path(plan, task, "running")))
        (void)plan_refuse(plan, "the benchmark's state is gone: has it rebooted?");
}

static const char *expect_silence(struct plan *plan, const struct step *step, void *data)
{
    const struct bench_task *task = data;

    return *step_output(step).out ? plan_text(plan, "port %s is in use; set bench.iperf_port",
                                              lab_setting(task->bench->lab, "bench.iperf_port"))
                                  : failure_of(plan, step);
}

void plan_serve_iperf(struct plan *plan, struct bench_task *task)
{
    const struct bench *bench = task->bench;
    const char *port = lab_setting(bench->lab, "bench.iperf_port");
    int64_t limit = (int64_t)bench->members.count * (task->seconds + LINK_GRACE_SECONDS);
    AUTO_STRINGS(targets);

    if (!plan_tool(plan, "iperf3"))
        (void)plan_refuse(plan, "it has no iperf3");
    plan_start_work(plan, task);
    EACH (member, &bench->members)
        PLAN_TRY(plan, strings_add(&targets, member->target, plan->error));
    strings_sort_unique(&targets);
    EACH (target, &targets) {
        const char *name = plan_text(plan, "iperf3-%s", *target);
        const char *socket = plan_text(plan, "[%s]:%s", *target, port);
        set_judge(plan_run(plan, "list its ports", 0, WORDS("ss", "-Hltn", "src", socket)), task,
                  expect_silence);
        plan_launch(plan, task, name, limit, false,
                    WORDS("iperf3", "--server", "--bind", *target, "--port", port));
        plan_await(plan, task, name, LISTEN_SECONDS, "ss -Hltn src \"$2\" | grep -q .", socket);
    }
}

void plan_iperf(struct plan *plan, struct bench_task *task)
{
    int64_t limit = task->seconds + LINK_GRACE_SECONDS;

    if (!fact_has_program(plan, "iperf3"))
        (void)plan_refuse(plan, "it has no iperf3");
    require_work(plan, task);
    plan_launch(plan, task, "iperf3", limit, true,
                WORDS("iperf3", "--client", task->member->target, "--port",
                      lab_setting(task->bench->lab, "bench.iperf_port"), "--reverse", "--parallel",
                      plan_number(plan, IPERF_STREAMS), "--time", plan_number(plan, task->seconds),
                      "--interval", "0", "--connect-timeout", "10000", "--json"));
    set_judge(plan_result(plan, task, "run iperf3", "iperf3", limit + KILL_SECONDS), task,
              keep_output);
}

/* Users can write in the scratch, so a folder that is there already serves only if it is root's. */
static const char *plan_local_folder(struct plan *plan, const struct bench_task *task)
{
    const char *path = local_folder(plan, task);
    const char *what = plan_text(plan, "create %s", path);
    struct file folder = fact_path(plan, LOOK_ENTRY, path);

    if (S_ISDIR(folder.mode) && folder.uid == 0)
        return path;
    (void)plan_run(plan, what, 0,
                   WORDS("mkdir", "-p", "--", lab_setting(task->bench->lab, "lab.scratch")));
    (void)plan_run(plan, what, 0, WORDS("mkdir", "-m", "700", "--", path));
    return path;
}

/* Gives the seconds that it may take. */
static int64_t plan_launch_fio(struct plan *plan, struct bench_task *task, bool is_awaited)
{
    const struct load *load = task->part->load;
    int64_t limit = load->seconds ? load->seconds + FIO_GRACE_SECONDS : LONGEST_PASS_SECONDS;
    const char *folder = bench_path(plan, task, "mnt");
    AUTO_BUFFER(job);

    require_work(plan, task);
    if (load->is_local)
        folder = plan_local_folder(plan, task);
    else if (!scratch_is_mounted(plan, task) && plan_is_sound(plan))
        (void)plan_refuse(plan, "the scratch export is no longer mounted");
    fio_describe_job(task->bench, task->part, &job);
    plan_work_file(plan, task, "job.fio", plan_keep(plan, &job));
    plan_launch(plan, task, "fio", limit, is_awaited,
                WORDS("env", "-C", folder, "fio", "--output-format=json+",
                      plan_text(plan, "--output=%s", bench_path(plan, task, "fio.json")),
                      bench_path(plan, task, "job.fio")));
    return limit;
}

static void plan_fio_answer(struct plan *plan, struct bench_task *task)
{
    set_judge(
        plan_run(plan, "read fio's answer", 0, WORDS("cat", bench_path(plan, task, "fio.json"))),
        task, keep_output);
}

void plan_fio(struct plan *plan, struct bench_task *task)
{
    int64_t limit = plan_launch_fio(plan, task, true);

    set_judge(plan_result(plan, task, "run fio", "fio", limit + KILL_SECONDS), task,
              expect_success);
    plan_fio_answer(plan, task);
}

void plan_start_fio(struct plan *plan, struct bench_task *task)
{
    (void)plan_launch_fio(plan, task, false);
    plan_await(plan, task, "fio", OPEN_SECONDS, "readlink \"$1\"/* | grep -qF \"$2\"",
               bench_path(plan, task, "mnt/"));
}

void plan_finish_fio(struct plan *plan, struct bench_task *task)
{
    require_work(plan, task);
    set_judge(plan_result(plan, task, "look at fio", "fio", 0), task, expect_running);
    (void)plan_step(plan, "stop fio", "file_remove", WORDS(bench_path(plan, task, "fio")));
    (void)plan_result(plan, task, "stop fio, as I/O has not resumed", "fio", RESUME_SECONDS);
    plan_fio_answer(plan, task);
}
