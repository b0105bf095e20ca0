/* The benchmark's work folder on a host, its mount there, and the cleaning up. */
#include <fnmatch.h>

#include "jobs/bench/bench.h"
#include "plan/health/facts.h"
#include "plan/lab_mounts.h"
#include "plan/node.h"
#include "steps/programs.h"

#define WORK_FOLDERS "/run/sparklab-bench"

enum {
    STOP_SECONDS = 20,
    MOUNT_SECONDS = 120,
    REMOVE_SECONDS = 1800,
};

const char *bench_path(struct plan *plan, const struct bench_task *task, const char *name)
{
    return plan_text(plan, WORK_FOLDERS "/%s%s%s", task->host->is_server ? "server" : "node",
                     *name ? "/" : "", name);
}

const char *local_folder(struct plan *plan, const struct bench_task *task)
{
    return plan_text(plan, "%s/.sparklab-bench", lab_setting(task->bench->lab, "lab.scratch"));
}

bool scratch_is_mounted(struct plan *plan, const struct bench_task *task)
{
    return is_mounted(fact_mounts(plan), bench_path(plan, task, "mnt"));
}

void plan_work_file(struct plan *plan, const struct bench_task *task, const char *name,
                    const char *text)
{
    struct step *step =
        plan_step(plan, plan_text(plan, "write in %s", bench_path(plan, task, "")), "file_write",
                  WORDS(bench_path(plan, task, name), "600", "0", "0"));

    step_add_content(plan, step, text, strlen(text));
}

/* Without the file "running", each tool is killed by its watcher, which then leaves the lock. */
void plan_stop_work(struct plan *plan, struct bench_task *task)
{
    const char *work = bench_path(plan, task, "");
    const char *point = bench_path(plan, task, "mnt");
    bool has_mount = scratch_is_mounted(plan, task);

    if (!fact_exists(plan, work))
        return;
    (void)plan_step(plan, "stop the tools", "file_remove",
                    WORDS(bench_path(plan, task, "running")));
    plan_probe(plan, STOP_SECONDS, WORDS("flock", bench_path(plan, task, "lock"), "true"));
    if (has_mount) {
        plan_probe(plan, STOP_SECONDS, WORDS("umount", "-ci", point));
        plan_probe(plan, STOP_SECONDS, WORDS("umount", "-cil", point));
    }
    /* This fails while anything is mounted there, so the next step cannot reach into it. */
    (void)plan_run(plan, plan_text(plan, "unmount %s", point), 0, WORDS("rm", "-df", point));
    (void)plan_run(plan, plan_text(plan, "remove %s", work), 0,
                   WORDS("rm", "-rf", "--one-file-system", work));
    plan_run(plan, "remove " WORK_FOLDERS, 0, WORDS("rmdir", WORK_FOLDERS))->may_fail = true;
}

void plan_start_work(struct plan *plan, struct bench_task *task)
{
    const char *work = bench_path(plan, task, "");

    plan_stop_work(plan, task);
    (void)plan_run(plan, plan_text(plan, "prepare %s", work), 0,
                   WORDS("mkdir", "-pm", "700", work));
    plan_work_file(plan, task, "running", "");
}

bool plan_tool(struct plan *plan, const char *name)
{
    return fact_has_program(plan, name) || plan_is_waiting(plan) ||
           plan_packages(plan, WORDS(name));
}

/* The kernel may give a mount the transport of an earlier one, whatever it asked for. */
static const char *judge_transport(struct plan *plan, const struct step *step, void *data)
{
    const struct bench_task *task = data;
    const char *wanted = node_transport(task->member->node, task->bench->server);
    const char *real =
        transport_of_mount(plan, step_output(step).out, bench_path(plan, task, "mnt"));

    return *real && !streq(real, wanted)
               ? plan_text(plan, "its mount uses %s, and %s is set; `sparklab doctor %s` says more",
                           real, wanted, task->host->name)
               : NULL;
}

void plan_mount(struct plan *plan, struct bench_task *task)
{
    const struct node *node = model_find(&task->model->nodes, task->host->id);
    const char *point = bench_path(plan, task, "mnt");
    AUTO_BUFFER(options);
    AUTO_BUFFER(source);

    if (!node || !task->export ||
        !node_mount_of(task->model, node, task->export, &options, &source))
        (void)plan_refuse(plan, "the records changed meanwhile; try again");
    if (!plan_tool(plan, "fio"))
        (void)plan_refuse(plan, "it has no fio");
    if (bench_wants(task->bench, "link"))
        (void)plan_tool(plan, "iperf3");
    plan_start_work(plan, task);
    (void)plan_run(plan, plan_text(plan, "create %s", point), 0, WORDS("mkdir", point));
    buffer_add(&options, ",retry=0");
    (void)plan_run(plan, plan_text(plan, "mount %s", buffer_text(&source)), MOUNT_SECONDS,
                   WORDS("mount", "-t", "nfs4", "-o", plan_keep(plan, &options),
                         plan_keep(plan, &source), point));

    struct step *step = plan_run(plan, "read its mounts", 0, WORDS("cat", "/proc/self/mountstats"));
    step->judge = judge_transport;
    step->data = task;
}

void plan_clean_node(struct plan *plan, struct bench_task *task)
{
    const char *folder = local_folder(plan, task);

    plan_stop_work(plan, task);
    if (S_ISDIR(fact_path(plan, LOOK_ENTRY, folder).mode))
        (void)plan_run(plan, plan_text(plan, "remove %s", folder), REMOVE_SECONDS,
                       WORDS("rm", "-rf", "--", folder));
}

static const char *note_if_kept(struct plan *plan, const struct step *step, void *data)
{
    struct bench_task *task = data;

    if (step->outcome != STEP_DONE)
        buffer_add(&task->output, plan_text(plan, "%s holds other files, and is kept", task->path));
    return NULL;
}

/* Only the benchmark's own files go, whatever else someone has put there. */
void plan_clean_server(struct plan *plan, struct bench_task *task)
{
    struct files files = fact_folder(plan, LOOK_ENTRY, task->path);

    plan_stop_work(plan, task);
    if (!S_ISDIR(fact_path(plan, LOOK_STATUS, task->path).mode))
        return;

    struct step *step = plan_run(plan, plan_text(plan, "empty %s", task->path), REMOVE_SECONDS,
                                 WORDS("rm", "-f", "--"));
    EACH (file, &files)
        if (fnmatch("bench-@(data.+([0-9])|model)", file->name, FNM_EXTMATCH) == 0)
            step_add_words(plan, step, WORDS(plan_text(plan, "%s/%s", task->path, file->name)));
    step = plan_run(plan, plan_text(plan, "remove %s", task->path), 0,
                    WORDS("rmdir", "--", task->path));
    step->judge = note_if_kept;
    step->data = task;
}
