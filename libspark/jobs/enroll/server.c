/* Enrols a server, and records what was not given but could be detected. */
#include "jobs/enroll/enroll.h"

#include "apply/local_accounts.h"
#include "apply/management.h"
#include "backend/nfs/backend.h"
#include "base/names.h"
#include "base/text.h"
#include "store/enrollment.sql.h"
#include "store/quotas.h"

/* The folders that the server will get. Some were recorded before it could be asked. */
static spark_status describe_folders(spark_lab *lab, struct script *script, const struct host *host,
                                     const char *root)
{
    const char *archive = lab_setting(lab, "archive.folder");
    AUTO(planned_folders_row, planned);
    AUTO_BUFFER(others);

    TRY(db_server_planned_folders(lab, host->id, root, &planned));
    /* The root itself is never changed, so a server that is in use need not leave it. */
    if (!host->enrolled)
        buffer_printf(&others, "%s\n", root);
    buffer_printf(&others, "%s\n%s%s", planned.homes, *archive ? archive : root,
                  *archive ? "" : "/archive");
    script_set(script, "exported_folders", planned.exported);
    script_set_buffer(script, "other_folders", &others);
    return management_describe(lab, script, host);
}

spark_status server_contact(spark_lab *lab, const struct host *host, const char *backend,
                            struct buffer *root, const spark_option *options, enrollments *list)
{
    AUTO_SCRIPT(script, lab);

    TRY(vector_add(list, &lab->error, (struct enrollment){.host = *host}));
    script_include_common(&script);
    script_include(&script, "server/ganesha.sh server/acls.sh server/enroll.sh");
    script_set(&script, "role", "server");
    script_set(&script, "backend", backend);
    script_set_buffer(&script, "root", root);
    TRY(describe_folders(lab, &script, host, buffer_text(root)));
    TRY(enroll_hosts(lab, &script, list, options));

    const struct enrollment *enrollment = list->items;
    enum reason reason = streq(enrollment->failure, "refused")       ? UNTRUSTED_HOST
                         : reply_fact(&enrollment->reply, "refused") ? UNSAFE
                                                                     : HOST_FAILED;
    if (enrollment->failure)
        return lab_fail(lab, reason, "cannot enrol %s: %s", host->name,
                        buffer_text(&enrollment->detail));

    const char *resolved = reply_fact(&enrollment->reply, "root_folder");
    buffer_truncate(root, 0);
    return data_path_parse(resolved ? resolved : "", root, &lab->error);
}

spark_status server_set_targets(spark_lab *lab, int64_t id, const strings *targets)
{
    AUTO_STRINGS(wanted);
    AUTO_STRINGS(present);

    TRY(db_target_addresses(lab, id, &present));
    EACH (text, targets) {
        struct address target;
        TRY(address_parse(*text, &target, &lab->error));
        TRY(strings_add(&wanted, target.text, &lab->error));
        TRY(db_target_add(lab, id, target.text, target.prefix));
    }
    EACH (address, &present)
        if (!strings_contain(&wanted, *address))
            TRY(db_target_remove(lab, id, *address));
    return SPARK_OK;
}

static spark_status record_targets(spark_lab *lab, const struct enrollment *enrollment)
{
    int64_t id = enrollment->host.id;
    AUTO_STRINGS(targets);
    bool rdma;

    TRY(db_target_addresses(lab, id, &targets));
    if (targets.count)
        return SPARK_OK;
    TRY(db_server_uses_rdma(lab, id, &rdma));
    if (rdma)
        TRY(reply_facts(&enrollment->reply, "rdma_address", &targets, &lab->error));
    if (!targets.count)
        TRY(reply_facts(&enrollment->reply, "address", &targets, &lab->error));
    if (!targets.count)
        lab_warn(
            lab,
            "%s has no address that nodes could mount from; give one with `sparklab server set --target`",
            enrollment->host.name);
    return server_set_targets(lab, id, &targets);
}

spark_status server_record_contact(spark_lab *lab, struct effects *effects,
                                   const struct enrollment *enrollment)
{
    const struct reply *reply = &enrollment->reply;
    const char *backend = reply_fact(reply, "backend");
    int64_t id = enrollment->host.id;
    bool is_xfs = streq(reply_fact(reply, "filesystem"), "xfs");
    bool has_quotas = is_xfs && reply_fact(reply, "project_quotas");
    bool has_rdma = backend_named(backend)->is_in_kernel && reply_fact(reply, "rdma_address");
    AUTO(machine_row, machine);

    TRY(db_machine(lab, reply_fact(reply, "machine"), id, &machine));
    if (machine.other_server)
        return lab_fail(lab, ALREADY_TAKEN, "%s is the same machine as the server %s",
                        enrollment->host.name, machine.other_server);
    TRY(check_choice("backend", backend ? backend : "", BACKEND_NAMES, &lab->error));
    TRY(record_enrollment(lab, effects, enrollment));
    TRY(db_server_detect(lab, id, backend, has_rdma ? "rdma" : "tcp", has_quotas ? "xfs" : "none",
                         reply_fact(reply, "mount_point")));
    TRY(record_targets(lab, enrollment));
    if (is_xfs && !has_quotas)
        lab_warn(lab, "%s " QUOTAS_OFF, enrollment->host.name);
    return warn_of_host_accounts(lab);
}
