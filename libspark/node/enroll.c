/* Enrols nodes. */
#include "host/enroll.h"

#include "base/hostlist.h"
#include "base/names.h"
#include "base/options.h"
#include "host/accounts.h"
#include "records/nodes.h"
#include "store/change.h"
#include "store/lookup.h"

static spark_status list_nodes(spark_lab *lab, const char *hosts, struct model *model,
                               enrollments *list)
{
    AUTO_INTEGERS(ids);

    TRY(find_nodes(lab, hosts, &ids));
    TRY(model_load_now(lab, model));
    EACH (id, &ids) {
        const struct node *node = model_find(&model->nodes, *id);
        if (!node)
            return lab_fail(lab, SPARK_INVALID, "commit the nodes of '%s' before enrolling them",
                            hosts);
        struct enrollment *enrollment = vector_push(list);
        if (!enrollment)
            return fail_memory(&lab->error);
        enrollment->host = node->host;
    }
    return SPARK_OK;
}

static const char *plain_fact(const struct enrollment *enrollment, const char *name)
{
    const char *value = reply_fact(&enrollment->reply, name);
    struct error ignored;

    return value && check_text(name, value, &ignored) == SPARK_OK ? value : NULL;
}

static spark_status record_hardware(spark_lab *lab, const struct enrollment *enrollment)
{
    const struct record node = {"nodes", enrollment->host.id, "node.set", enrollment->host.name};
    const char *reported = reply_fact(&enrollment->reply, "mac");
    char mac[MAC_TEXT_SIZE];
    struct error ignored;

    TRY(db_run(
        lab,
        "UPDATE nodes SET serial = coalesce(serial, ?), vendor = coalesce(?, vendor) WHERE id = ?",
        plain_fact(enrollment, "serial"), plain_fact(enrollment, "vendor"), node.id));
    if (plain_fact(enrollment, "serial"))
        TRY(record_set(lab, &node, "serial", plain_fact(enrollment, "serial")));
    if (!reported || mac_parse(reported, mac, &ignored) != SPARK_OK)
        return SPARK_OK;
    return db_run(lab, "UPDATE nodes SET mac = coalesce(mac, ?) WHERE id = ?", mac, node.id);
}

/* Refuses a second name for one machine, and one that only seems fresh. Sets the failure if so. */
static spark_status check_identity(spark_lab *lab, struct enrollment *enrollment, bool reinstalled)
{
    const char *machine = reply_fact(&enrollment->reply, "machine");

    TRY(db_text(
        lab, &enrollment->detail,
        "SELECT 'it is the same machine as ' || name FROM current_nodes WHERE machine = ?1 AND id != ?2"
        " UNION ALL SELECT 'a user has had root on it, and it has not been reinstalled since'"
        " FROM hosts WHERE machine = ?1 AND (id != ?2 OR ?3) AND id IN (SELECT node_id FROM root_holders)"
        " LIMIT 1",
        machine, enrollment->host.id, reinstalled));
    if (enrollment->detail.length)
        enrollment->failure = "refused";
    return SPARK_OK;
}

static spark_status record_node(spark_lab *lab, struct enrollment *enrollment,
                                const spark_option *options)
{
    bool reinstalled = option_flag(options, "reinstalled");

    if (!enrollment->failure)
        TRY(check_identity(lab, enrollment, reinstalled));
    if (enrollment->failure)
        return report_host(lab, enrollment->host.name, false, enrollment->failure,
                           buffer_text(&enrollment->detail), &enrollment->reply);
    TRY(record_enrollment(lab, enrollment));
    TRY(record_hardware(lab, enrollment));
    if (reinstalled)
        TRY(db_record(lab, "node.reinstalled",
                      "UPDATE nodes SET installed_at = now() WHERE id = ?1 RETURNING ?2, ''",
                      enrollment->host.id, enrollment->host.name));
    return option_flag(options, "accept-admins") ? node_accept_accounts(lab, enrollment->host.id)
                                                 : SPARK_OK;
}

static spark_status record_nodes(spark_lab *lab, enrollments *list, const spark_option *options)
{
    AUTO_STRINGS(failed);
    AUTO_BUFFER(folded);

    TRY(change_start(lab));
    EACH (enrollment, list) {
        TRY(record_node(lab, enrollment, options));
        if (enrollment->failure)
            TRY(strings_add(&failed, enrollment->host.name, &lab->error));
    }
    TRY(warn_of_host_accounts(lab));
    hostlist_fold(&failed, &folded);
    if (failed.count)
        change_defer_failure(
            lab, lab_fail(lab, SPARK_FAILED, "%s could not be enrolled", buffer_text(&folded)));
    return SPARK_OK;
}

spark_status spark_node_enroll(spark_lab *lab, const char *hosts, const spark_option *options)
{
    AUTO_MODEL(model);
    AUTO_ENROLLMENTS(list);
    AUTO_SCRIPT(script, lab);

    TRY(lab_enter(lab, options, ENROLL_OPTIONS " reinstalled accept-admins"));
    TRY(list_nodes(lab, hosts, &model, &list));
    if (lab->change.dry_run) {
        TRY(change_start(lab));
        EACH (enrollment, &list)
            TRY(journal_add(lab, "node.enroll", enrollment->host.name, "%s", ""));
        return SPARK_OK;
    }
    script_include_common(&script);
    script_include(&script, "node/enroll.sh");
    script_set(&script, "role", "node");
    TRY(enroll_hosts(&script, &list, options));
    return record_nodes(lab, &list, options);
}
