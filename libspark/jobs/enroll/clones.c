/* Factory images have come with one set of SSH host keys and one machine-id for all units. */
#include <stdio.h>

#include "apply/commit.h"
#include "apply/execution.h"
#include "apply/model.h"
#include "jobs/enroll/enroll.h"
#include "plan/renewal.h"
#include "remote/keys.h"
#include "store/enrollment.sql.h"

/* A machine that is being enrolled, or one that was. */
struct unit {
    const struct host *host;
    struct enrollment *enrollment; /* NULL for one that is only in the records */
    const char *machine;
    const char *machine_id;
    struct renewal renewal;
    struct execution *execution; /* of that, or NULL */
};

struct clone_search {
    spark_lab *lab;
    struct model model;
    struct machine_id_rows recorded;
    VECTOR(struct unit) units;
    strings known;  /* values that were found cloned before */
    strings cloned; /* and now */
};

static void search_free(struct clone_search *search)
{
    model_free(&search->model);
    machine_id_rows_free(&search->recorded);
    free(search->units.items);
    strings_free(&search->known);
    strings_free(&search->cloned);
}

static spark_status add_unit(struct clone_search *search, struct unit unit)
{
    /* One machine may be a server too, or be given two names by mistake. */
    EACH (other, &search->units)
        if (other->host->id == unit.host->id || streq(other->machine, unit.machine))
            return SPARK_OK;
    return vector_add(&search->units, &search->lab->error, unit);
}

static spark_status list_units(struct clone_search *search, enrollments *list)
{
    spark_lab *lab = search->lab;

    EACH (enrollment, list)
        if (!enrollment->failure)
            TRY(add_unit(search, (struct unit){.host = &enrollment->host,
                                               .enrollment = enrollment,
                                               .machine = enrollment->look.machine,
                                               .machine_id = enrollment->look.machine_id}));
    TRY(model_load_now(lab, &search->model));
    TRY(db_cloned_identities(lab, &search->known));
    TRY(db_host_machine_ids(lab, &search->recorded));
    EACH (row, &search->recorded) {
        const struct host *host = model_find_host(&search->model, row->host_id);
        if (host)
            TRY(add_unit(search, (struct unit){.host = host,
                                               .machine = host->machine,
                                               .machine_id = row->machine_id}));
    }
    return SPARK_OK;
}

static const char *value_of(const struct unit *unit, bool is_key)
{
    return is_key ? unit->host->host_key : unit->machine_id;
}

/* A shared key is spoilt on both. An id need only differ, so the node in use keeps it. */
static spark_status check_unit(struct clone_search *search, struct unit *unit, bool is_key,
                               bool *renews)
{
    const char *value = value_of(unit, is_key);
    const char *twin = NULL;

    if (is_blank(value) || unit->host->is_server || (!unit->enrollment && !is_key))
        return SPARK_OK;
    EACH (other, &search->units)
        if (!twin && other != unit && (unit->enrollment || other->enrollment) &&
            streq(value_of(other, is_key), value))
            twin = other->host->name;
    if (!twin && unit->enrollment && (is_key || !unit->host->enrolled) &&
        strings_contain(&search->known, value))
        twin = "earlier nodes had";
    if (!twin)
        return SPARK_OK;
    *renews = true;
    lab_warn(search->lab, "%s has the same %s as %s, as from a cloned image; it is renewed",
             unit->host->name, is_key ? "SSH host key" : "machine-id", twin);
    return strings_add(&search->cloned, value, &search->lab->error);
}

static spark_status add_renewal(struct clone_search *search, struct unit *unit, executions *list)
{
    spark_lab *lab = search->lab;
    bool renews_id = false;

    TRY(check_unit(search, unit, true, &unit->renewal.renews_key));
    TRY(check_unit(search, unit, false, &renews_id));
    if (renews_id)
        TRY(random_id(unit->renewal.new_id, &lab->error));
    else if (!unit->renewal.renews_key)
        return SPARK_OK;
    if (unit->enrollment)
        unit->enrollment->host.enrolled = true;
    TRY(executions_add(lab, list, unit->host, plan_renewal, &unit->renewal, &unit->execution));
    unit->execution->talk.plan.lock = HOST_LOCK;
    return SPARK_OK;
}

static spark_status take_renewal(spark_lab *lab, const struct unit *unit)
{
    const struct execution *execution = unit->execution;
    struct enrollment *enrollment = unit->enrollment;
    const char *name = unit->host->name;
    const char *id = *unit->renewal.id_digest ? unit->renewal.id_digest : NULL;
    const char *key = *unit->renewal.host_key ? unit->renewal.host_key : NULL;
    AUTO_BUFFER(fingerprint);
    struct error ignored;

    if (key && ssh_key_fingerprint(key, &fingerprint, &ignored) != SPARK_OK)
        key = NULL;
    if (key) {
        TRY(db_machine_renew_key(lab, unit->machine, unit->host->host_key, key));
        TRY(journal_add(lab, "node.renew", name, "cloned host key -> %s",
                        buffer_text(&fingerprint)));
    }
    if (id)
        TRY(journal_add(lab, "node.renew", name, "cloned machine-id"));
    if (!enrollment && execution->failure)
        lab_warn(lab, "%s keeps its cloned host key (%s); enroll it again to renew that", name,
                 buffer_text(&execution->detail));
    if (!enrollment)
        return SPARK_OK;
    if (key) {
        buffer_truncate(&enrollment->new_key, 0);
        buffer_add(&enrollment->new_key, key);
        enrollment->host.host_key = buffer_text(&enrollment->new_key);
    }
    if (id)
        (void)snprintf(enrollment->machine_id, sizeof(enrollment->machine_id), "%s", id);
    if (execution->failure) {
        enrollment->failure = execution->failure;
        buffer_printf(&enrollment->detail, "its cloned identity could not be renewed: %s",
                      buffer_text(&execution->detail));
    }
    return buffer_check(&enrollment->new_key, &lab->error);
}

spark_status renew_clones(spark_lab *lab, enrollments *list)
{
    CLEANUP(search_free) struct clone_search search = {.lab = lab};
    /* A caller's open change takes the entries, and then nothing is committed here. */
    bool was_open = change_is_open(lab);
    AUTO_EXECUTIONS(renewals);

    TRY(list_units(&search, list));
    EACH (unit, &search.units)
        TRY(add_renewal(&search, unit, &renewals));
    if (!renewals.count)
        return SPARK_OK;
    /* Before any host is touched, so that after a crash the journal explains a changed key. */
    TRY(change_start(lab));
    EACH (value, &search.cloned)
        TRY(db_cloned_identity_add(lab, *value));
    EACH (unit, &search.units)
        if (unit->renewal.renews_key)
            TRY(journal_add(
                lab, "node.cloned", unit->host->name,
                "its host key is being renewed; if that is cut short, enroll it with --new-host-key"));
    if (!was_open)
        TRY(commit_step(lab, NULL));
    TRY(executions_run(lab, "renewing", &renewals));
    TRY(change_start(lab));
    EACH (unit, &search.units)
        if (unit->execution)
            TRY(take_renewal(lab, unit));
    return was_open ? SPARK_OK : commit_step(lab, NULL);
}
