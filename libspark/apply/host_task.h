/* Scripts on enrolled hosts, outside apply. */
#pragma once

#include "remote/reply.h"
#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

/* HOST_FAILED if the host cannot be reached or reports a problem. `reply` may be NULL. */
spark_status host_task_run(spark_lab *lab, const struct host *host, const struct script *script,
                           struct reply *reply);
/*
 * The same for work that may take hours. It runs detached, so it outlives this command and the
 * connection. While a job of this name runs on the host, the call waits for that one, and takes its
 * answer if the script is the same. The name is made of letters, digits and . _ -
 */
spark_status host_task_run_detached(spark_lab *lab, const struct host *host, const char *name,
                                    const struct script *script, struct reply *reply);

struct host_task {
    const struct host *host;
    struct script script;
    bool is_long;          /* so it gets no time limit */
    struct remote_job job; /* with all that the host printed */
    struct reply reply;
    const char *failure; /* as reply_failure() gives it, with the cause in `detail` */
    struct buffer detail;
    int64_t finished_at; /* when its answer came */
};

typedef VECTOR(struct host_task) host_tasks;
void host_tasks_free(host_tasks *list);
#define AUTO_HOST_TASKS(name) CLEANUP(host_tasks_free) host_tasks name = {0}

/* The host's script starts with the templates. Fill it before the next host is added. */
spark_status host_tasks_add(spark_lab *lab, host_tasks *list, const struct host *host,
                            const char *templates, struct script **script);
/* Runs all side by side. Fails only for an error on this machine; each has its own outcome. */
spark_status host_tasks_run(spark_lab *lab, const char *title, host_tasks *list);
/* The same, but each script runs on this machine, as the caller, on its host's behalf. */
spark_status host_tasks_run_here(spark_lab *lab, const char *title, int64_t limit_ms,
                                 host_tasks *list);

struct fleet;

/* For a loop of the caller's own: sets the job afresh, to be adjusted and added to the pool. */
spark_status host_task_prepare(const struct fleet *fleet, struct host_task *task);
/* Sets the outcome, once the job has finished. */
spark_status host_task_take_answer(spark_lab *lab, struct host_task *task);
