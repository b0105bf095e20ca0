/* What the person's credentials can do says nothing of what sparklab's own key will. */
#include "jobs/enroll/enroll.h"

static void plan_proof(struct plan *plan, void *data)
{
    const struct enrollment *enrollment = data;

    (void)plan_group(plan, "proof", NULL);

    struct output uid = fact_run(plan, 0, NULL, WORDS("id", "-u"));
    if (!streq(uid.out, "0\n"))
        (void)plan_refuse(plan, "sudo does not make it root: see runas_default in sudoers");
    else if (!after_prefix(fact_file(plan, MACHINE_FILE).text, enrollment->look.machine))
        (void)plan_refuse(plan, "another machine with the same host key answers");
}

static spark_status take_proof(spark_lab *lab, const struct execution *proof)
{
    struct enrollment *enrollment = proof->owner;

    if (!proof->failure)
        return SPARK_OK;
    enrollment->failure = proof->failure;
    enrollment->refuses_key = proof->job.outcome == REMOTE_LOGIN_FAILED;
    buffer_printf(&enrollment->detail, "a new login with sparklab's own key does not get root: %s",
                  buffer_text(&proof->detail));
    return buffer_check(&enrollment->detail, &lab->error);
}

static spark_status add_proof(spark_lab *lab, executions *proofs, const struct host *host,
                              struct enrollment *enrollment)
{
    struct execution *proof;

    TRY(executions_add(lab, proofs, host, plan_proof, enrollment, &proof));
    proof->owner = enrollment;
    return SPARK_OK;
}

/* Leaves those that are to be tried again. */
static spark_status run_proofs(spark_lab *lab, executions *proofs, int64_t *deadline)
{
    AUTO_EXECUTIONS(done);
    bool tries_again = false;

    done = *proofs;
    *proofs = (executions){0};
    TRY(executions_run(lab, NULL, &done));
    EACH (slot, &done) {
        const struct execution *proof = *slot;
        bool is_turned_away = execution_was_turned_away(proof);
        if (is_turned_away && !tries_again)
            TRY(wait_out_penalty(lab, proof->host, deadline, &tries_again));
        TRY(is_turned_away && tries_again ? add_proof(lab, proofs, proof->host, proof->owner)
                                          : take_proof(lab, proof));
    }
    return SPARK_OK;
}

spark_status prove_enrollments(spark_lab *lab, enrollments *list)
{
    AUTO_FREE struct host *hosts = calloc(list->count + 1, sizeof(*hosts));
    AUTO_EXECUTIONS(proofs);
    int64_t deadline = 0;

    if (!hosts)
        return fail_memory(&lab->error);
    EACH (enrollment, list) {
        struct host *host = &hosts[position_in(list, enrollment)];
        if (enrollment->failure || !enrollment->host.address)
            continue;
        *host = enrollment->host;
        host->enrolled = true;
        host->has_own_account = enrollment->management.uses_own_account;
        TRY(add_proof(lab, &proofs, host, enrollment));
    }
    while (proofs.count)
        TRY(run_proofs(lab, &proofs, &deadline));
    return SPARK_OK;
}
