/* Runs a job's command on this machine. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "remote/task.h"

enum {
    LONGEST_PAUSE_MS = 50,
    KILL_WAIT_MS = 1000,
};

/* The task's watches are this process's ends of the pipes, indexed by the child's descriptor. */
struct local_task {
    struct task task;
    pid_t child;      /* 0 once it has been reaped */
    int input_reader; /* kept open, so that writing can never raise SIGPIPE */
    size_t written;
    int pause_ms;
};

static void close_watch(struct pollfd *watch)
{
    close_descriptor(&watch->fd);
    watch->fd = -1;
}

static bool open_pipe(struct task *task, int stream, int *child_end)
{
    bool is_input = stream == STDIN_FILENO;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *child_end = ends[is_input ? 0 : 1];
    task->watches[stream].fd = ends[is_input ? 1 : 0];
    task->watches[stream].events = is_input ? POLLOUT : POLLIN;
    return fcntl(task->watches[stream].fd, F_SETFL, O_NONBLOCK) == 0;
}

/* As under sshd: a session of its own, no terminal, default signals and no stray descriptors. */
static bool configure(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes,
                      const int ends[3])
{
    sigset_t none, all;

    for (int stream = 0; stream < 3; stream++)
        if (posix_spawn_file_actions_adddup2(actions, ends[stream], stream) != 0)
            return false;
    return sigemptyset(&none) == 0 && sigfillset(&all) == 0 &&
           posix_spawn_file_actions_addclosefrom_np(actions, 3) == 0 &&
           posix_spawnattr_setsigmask(attributes, &none) == 0 &&
           posix_spawnattr_setsigdefault(attributes, &all) == 0 &&
           posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                    POSIX_SPAWN_SETSIGDEF) == 0;
}

/* Gives an errno value. */
static int spawn_shell(const char *command, const int ends[3], pid_t *child)
{
    char *const arguments[] = {"sh", "-c", "--", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int problem = ENOMEM;

    if (posix_spawn_file_actions_init(&actions) != 0)
        return problem;
    if (posix_spawnattr_init(&attributes) == 0) {
        if (configure(&actions, &attributes, ends))
            problem = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ);
        (void)posix_spawnattr_destroy(&attributes);
    }
    (void)posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static void local_start(struct task *task)
{
    struct local_task *local = (struct local_task *)task;
    int ends[3] = {-1, -1, -1};
    int problem = 0;

    local->input_reader = -1;
    if (!task_prepare(task))
        return;
    for (int stream = 0; stream < 3 && !problem; stream++)
        problem = open_pipe(task, stream, &ends[stream]) ? 0 : errno;
    if (!problem)
        problem = spawn_shell(buffer_text(&task->job->command), ends, &local->child);
    local->input_reader = ends[STDIN_FILENO];
    close_descriptor(&ends[STDOUT_FILENO]);
    close_descriptor(&ends[STDERR_FILENO]);
    if (problem)
        task_finish(task, REMOTE_BROKEN, "cannot start /bin/sh: %s", strerror(problem));
    else
        task_command_started(task);
}

static void write_input(struct local_task *local, struct pollfd *watch)
{
    struct task *task = &local->task;
    const struct buffer *input = &task->job->input;
    ssize_t count =
        write(watch->fd, buffer_text(input) + local->written, input->length - local->written);

    if (count < 0 && errno != EAGAIN && errno != EINTR)
        task_finish(task, REMOTE_BROKEN, "cannot write to the command: %s", strerror(errno));
    if (count > 0) {
        local->written += (size_t)count;
        task->last_active = task->context->now;
    }
    watch->events = local->written < input->length ? POLLOUT : 0;
    if (!watch->events && !task->job->has_more_input)
        close_watch(watch);
}

static void read_output(struct task *task, struct pollfd *watch, struct buffer *stream)
{
    char chunk[65536];
    ssize_t count = read(watch->fd, chunk, sizeof(chunk));

    if (count > 0)
        task_output(task, stream, chunk, (size_t)count);
    else if (count == 0)
        close_watch(watch);
    else if (errno != EAGAIN && errno != EINTR)
        task_finish(task, REMOTE_BROKEN, "cannot read from the command: %s", strerror(errno));
}

/* A shell exits moments after its output ends, so asking now and then does without SIGCHLD. */
static void collect_status(struct local_task *local)
{
    struct task *task = &local->task;
    int status = 0;
    pid_t reaped = waitpid(local->child, &status, WNOHANG);

    if (reaped == 0) {
        if (local->pause_ms < LONGEST_PAUSE_MS)
            local->pause_ms++;
        task->wake = task->context->now + local->pause_ms;
        return;
    }
    local->child = 0;
    if (reaped < 0)
        task_finish(task, REMOTE_BROKEN, "the command ended without an exit status");
    else if (WIFEXITED(status))
        task_exited(task, WEXITSTATUS(status));
    else if (sigabbrev_np(WTERMSIG(status)))
        task_finish(task, REMOTE_BROKEN, "the command was killed by signal %s",
                    sigabbrev_np(WTERMSIG(status)));
    else
        task_finish(task, REMOTE_BROKEN, "the command was killed by signal %d", WTERMSIG(status));
}

static void local_step(struct task *task)
{
    struct local_task *local = (struct local_task *)task;
    struct pollfd *watches = task->watches;

    task->wake = INT64_MAX;
    if (watches[STDIN_FILENO].fd >= 0)
        write_input(local, &watches[STDIN_FILENO]);
    if (watches[STDOUT_FILENO].revents)
        read_output(task, &watches[STDOUT_FILENO], &task->job->out);
    if (watches[STDERR_FILENO].revents)
        read_output(task, &watches[STDERR_FILENO], &task->job->err);
    if (watches[STDOUT_FILENO].fd < 0 && watches[STDERR_FILENO].fd < 0)
        collect_status(local);
}

/* The wait is bounded because a process can be stuck in the kernel, on a dead mount for one. */
static void kill_and_reap(pid_t child)
{
    (void)kill(-child, SIGKILL);
    for (int waited = 0; waited < KILL_WAIT_MS && waitpid(child, NULL, WNOHANG) == 0; waited++)
        (void)poll(NULL, 0, 1);
}

static void local_close(struct task *task)
{
    struct local_task *local = (struct local_task *)task;

    /* First, so that the command cannot take a part of its input for the whole. */
    if (local->child > 0)
        kill_and_reap(local->child);
    close_descriptor(&local->input_reader);
    for (size_t i = 0; i < TASK_WATCHES; i++)
        close_watch(&task->watches[i]);
}

static int local_descriptors(const struct remote_job *job)
{
    (void)job;
    return TASK_WATCHES + 1;
}

const struct runner local_runner = {
    .size = sizeof(struct local_task),
    .descriptors = local_descriptors,
    .start = local_start,
    .step = local_step,
    .close = local_close,
};
