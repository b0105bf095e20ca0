#include "jobs/enroll/node.h"

#include "apply/commit.h"
#include "apply/local_accounts.h"
#include "apply/model.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/options.h"
#include "command/node.h"
#include "jobs/commands.h"
#include "plan/accounts.h"
#include "store/common.h"

/* From arming to the new host key, only the reimage knows which system is to be trusted. */
#define AWAITS_SYSTEM "finished_at IS NULL AND step IN ('arm', 'reboot', 'install', 'host-key')"

static spark_status list_nodes(spark_lab *lab, const char *hosts, bool reinstalled,
                               struct model *model, enrollments *list)
{
    AUTO_INTEGERS(ids);

    TRY(find_nodes(lab, hosts, &ids));
    TRY(model_load_now(lab, model));
    EACH (id, &ids) {
        const struct node *node = model_find(&model->nodes, *id);
        if (!node)
            return lab_fail(lab, SPARK_INVALID, "commit the nodes of '%s' before enrolling them",
                            hosts);
        if (!reinstalled)
            TRY(fail_if(
                lab, SPARK_REFUSED,
                "SELECT format('%s is being reimaged: resume that with `sparklab node reimage`, or if you have installed it yourself, pass --reinstalled', " NODE_NAME
                ")"
                " FROM reimages WHERE node_id = ? AND " AWAITS_SYSTEM,
                *id));
        struct enrollment *enrollment = vector_push(list);
        if (!enrollment)
            return fail_memory(&lab->error);
        enrollment->host = node->host;
    }
    return SPARK_OK;
}

const char *enrollment_fact(const struct enrollment *enrollment, const char *name)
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
        enrollment_fact(enrollment, "serial"), enrollment_fact(enrollment, "vendor"), node.id));
    if (enrollment_fact(enrollment, "serial"))
        TRY(record_set(lab, &node, "serial", enrollment_fact(enrollment, "serial")));
    TRY(db_run(lab, "UPDATE hosts SET machine_id = coalesce(nullif(?, ''), ?) WHERE id = ?",
               enrollment->machine_id, enrollment_fact(enrollment, "machine_id"), node.id));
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
        " UNION ALL SELECT 'a user had root on it before it was replaced, and it has not been reinstalled since'"
        " FROM former_units WHERE tainted_machine = ?1 LIMIT 1",
        machine, enrollment->host.id, reinstalled));
    if (enrollment->detail.length)
        enrollment->failure = "refused";
    return SPARK_OK;
}

spark_status node_forget_system(spark_lab *lab, int64_t node_id, const char *name)
{
    TRY(db_run(lab, "DELETE FROM host_accounts WHERE host_id = ?", node_id));
    TRY(db_run(lab, "UPDATE hosts SET accounts_digest = NULL WHERE id = ?", node_id));
    TRY(db_run(lab, "UPDATE keytabs SET issued_at = NULL WHERE host_id = ?", node_id));
    return db_record(lab, "node.reinstalled",
                     "UPDATE nodes SET installed_at = now() WHERE id = ?1 RETURNING ?2, ''",
                     node_id, name);
}

spark_status node_record_enrollment(spark_lab *lab, struct enrollment *enrollment, bool reinstalled)
{
    const struct host *host = &enrollment->host;

    TRY(change_start(lab));
    if (!enrollment->failure)
        TRY(check_identity(lab, enrollment, reinstalled));
    if (enrollment->failure)
        return report_host(lab, &lab->effects, host->name, false, enrollment->failure,
                           buffer_text(&enrollment->detail), &enrollment->reply);
    if (reinstalled) {
        TRY(node_forget_system(lab, host->id, host->name));
        TRY(db_run(lab,
                   "UPDATE reimages SET enrolled = 1 WHERE node_id = ? AND finished_at IS NULL",
                   host->id));
        TRY(db_record(
            lab, "node.reimage-step",
            "UPDATE reimages SET step = 'configure', failure = NULL WHERE node_id = ?1"
            " AND finished_at IS NULL AND step NOT IN ('configure', 'verify', 'service') RETURNING ?2, 'enrolled by hand -> configure'",
            host->id, host->name));
    }
    TRY(record_enrollment(lab, enrollment));
    return record_hardware(lab, enrollment);
}

static spark_status record_nodes(spark_lab *lab, enrollments *list, const spark_option *options)
{
    AUTO_STRINGS(failed);
    AUTO_BUFFER(folded);

    TRY(change_start(lab));
    EACH (enrollment, list) {
        TRY(node_record_enrollment(lab, enrollment, option_flag(options, "reinstalled")));
        if (enrollment->failure)
            TRY(strings_add(&failed, enrollment->host.name, &lab->error));
        else if (option_flag(options, "accept-admins"))
            TRY(node_accept_accounts(lab, enrollment->host.id));
    }
    TRY(warn_of_host_accounts(lab));
    hostlist_fold(&failed, &folded);
    if (failed.count)
        effects_fail(&lab->effects, SPARK_FAILED, "%s could not be enrolled", buffer_text(&folded));
    return SPARK_OK;
}

spark_status nodes_contact(spark_lab *lab, enrollments *list, const spark_option *options)
{
    AUTO_SCRIPT(script, lab);

    script_include_common(&script);
    script_include(&script, "reimage/serial.sh reimage/unit.sh node/sudoers.sh node/enroll.sh");
    script_set(&script, "role", "node");
    script_set(&script, "prefix", lab_setting(lab, "lab.prefix"));
    script_set(&script, "scratch", lab_setting(lab, "lab.scratch"));
    describe_managers(&script, NULL, NULL);
    TRY(enroll_hosts(lab, &script, list, options));
    return renew_clones(lab, list);
}

spark_status cmd_node_enroll(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    AUTO_MODEL(model);
    AUTO_ENROLLMENTS(list);

    TRY(list_nodes(lab, request->operands[0], option_flag(options, "reinstalled"), &model, &list));
    if (lab->asked.dry_run) {
        TRY(change_start(lab));
        EACH (enrollment, &list)
            TRY(journal_add(lab, "node.enroll", enrollment->host.name, "%s", ""));
        return SPARK_OK;
    }
    TRY(nodes_contact(lab, &list, options));
    return record_nodes(lab, &list, options);
}
