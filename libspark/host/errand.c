#include "host/errand.h"

#include "base/date.h"
#include "host/fleet.h"

void errands_free(errands *list)
{
    EACH (errand, list) {
        script_free(&errand->script);
        remote_job_clear(&errand->job);
        reply_free(&errand->reply);
        buffer_free(&errand->detail);
    }
    free(list->items);
    *list = (errands){0};
}

spark_status errands_add(spark_lab *lab, errands *list, const struct host *host,
                         struct script **script)
{
    struct errand *errand = vector_push(list);

    if (!errand)
        return fail_memory(&lab->error);
    errand->host = host;
    errand->script.lab = lab;
    *script = &errand->script;
    return SPARK_OK;
}

static spark_status start(struct fleet *fleet, struct errand *errand, bool is_long)
{
    struct error *error = &fleet->lab->error;

    TRY(script_check(&errand->script));
    fleet_address_job(fleet, errand->host, &errand->job);
    errand->job.data = errand;
    if (is_long)
        errand->job.limit_ms = 0;
    buffer_add_buffer(&errand->job.input, &errand->script.text);
    TRY(job_run_input_as_root(&errand->job, NULL, error));
    return remote_pool_add(fleet->pool, &errand->job, error);
}

static spark_status run_all(spark_lab *lab, const char *task, errands *list, bool is_long)
{
    AUTO_FLEET(fleet);
    size_t total = 0;

    TRY(fleet_open(lab, &fleet));
    EACH (errand, list) {
        if (errand->host->enrolled) {
            TRY(start(&fleet, errand, is_long));
            total++;
        } else {
            errand->failure = "failed";
            buffer_add(&errand->detail, "not enrolled");
        }
    }
    for (size_t done = 0; done < total; done++) {
        struct remote_job *job;
        if (task)
            lab_progress(lab, task, done, total);
        TRY(remote_pool_next(fleet.pool, &job, &lab->error));
        struct errand *errand = job->data;
        errand->finished_at = date_now();
        TRY(reply_parse(job, &errand->reply, &lab->error));
        errand->failure = reply_failure(job, &errand->reply, &errand->detail);
    }
    if (task)
        lab_progress(lab, task, total, total);
    return SPARK_OK;
}

spark_status errands_run(spark_lab *lab, const char *task, errands *list)
{
    return run_all(lab, task, list, false);
}

static spark_status run_one(const struct host *host, const struct script *script, bool is_long,
                            struct reply *reply)
{
    spark_lab *lab = script->lab;
    AUTO_ERRANDS(list);
    struct script *copy;

    TRY(script_check(script));
    TRY(errands_add(lab, &list, host, &copy));
    buffer_add_buffer(&copy->text, &script->text);
    TRY(run_all(lab, NULL, &list, is_long));
    reply_free(reply);
    *reply = list.items->reply;
    list.items->reply = (struct reply){0};
    if (list.items->failure)
        return lab_fail(lab, SPARK_FAILED, "%s: %s", host->name, buffer_text(&list.items->detail));
    return SPARK_OK;
}

spark_status run_errand(const struct host *host, const struct script *script, struct reply *reply)
{
    return run_one(host, script, false, reply);
}

spark_status run_long_errand(const struct host *host, const char *name, const struct script *script,
                             struct reply *reply)
{
    AUTO_SCRIPT(runner, script->lab);

    TRY(script_check(script));
    script_include(&runner, "host/common.sh");
    script_set(&runner, "job_name", name);
    script_set_buffer(&runner, "job_script", &script->text);
    script_include(&runner, "host/detach.sh");
    return run_one(host, &runner, true, reply);
}
