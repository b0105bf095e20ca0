/* Enrols a server, and records what was not given but could be detected. */
#include "jobs/enroll/enroll.h"

#include "apply/local_accounts.h"
#include "backend/nfs/backend.h"
#include "base/names.h"
#include "base/options.h"
#include "base/text.h"
#include "store/enrollment.sql.h"
#include "store/quotas.h"

spark_status server_contact(spark_lab *lab, const struct host *host, const char *backend,
                            struct buffer *root, const spark_option *options, enrollments *list)
{
    const char *archive = lab_setting(lab, "archive.folder");
    AUTO(planned_folders_row, planned);
    AUTO_BUFFER(others);

    /* Some folders were recorded before the server could be asked. */
    TRY(db_server_planned_folders(lab, host->id, buffer_text(root), &planned));
    /* The root itself is never changed, so a server that is in use need not leave it. */
    if (!host->enrolled)
        buffer_printf(&others, "%s\n", buffer_text(root));
    buffer_printf(&others, "%s\n%s%s", planned.homes, *archive ? archive : buffer_text(root),
                  *archive ? "" : "/archive");
    TRY(buffer_check(&others, &lab->error));
    TRY(vector_add(list, &lab->error, (struct enrollment){.host = *host}));
    TRY(enroll_hosts(lab,
                     (struct enrollment_order){.root = buffer_text(root),
                                               .backend = backend,
                                               .exported_folders = planned.exported,
                                               .other_folders = buffer_text(&others)},
                     list, options));

    const struct enrollment *enrollment = list->items;
    enum reason reason = streq(enrollment->failure, "refused") ? UNTRUSTED_HOST
                         : enrollment->look.refuses_folder     ? UNSAFE
                                                               : HOST_FAILED;
    if (enrollment->failure)
        return lab_fail(lab, reason, "cannot enrol %s: %s", host->name,
                        buffer_text(&enrollment->detail));
    buffer_truncate(root, 0);
    return data_path_parse(enrollment->look.root, root, &lab->error);
}

spark_status server_read_addresses(spark_lab *lab, const spark_option *options, strings *targets)
{
    struct error *error = &lab->error;

    if (option_text(options, "address"))
        TRY(check_host_address(option_text(options, "address"), error));
    TRY(option_values(options, "target", ",", targets, error));
    EACH (target, targets) {
        struct address address;
        TRY(address_parse(*target, &address, error));
        if (address.prefix < 0)
            return lab_fail(lab, BAD_VALUE, "bad target '%s': add its prefix length, as in %s/24",
                            *target, *target);
    }
    return SPARK_OK;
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

    const struct first_look *look = &enrollment->look;
    EACH (address, rdma && look->rdma_addresses.count ? &look->rdma_addresses : &look->addresses)
        TRY(strings_add(&targets, *address, &lab->error));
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
    const struct first_look *look = &enrollment->look;
    int64_t id = enrollment->host.id;
    const struct filesystem *quotas =
        look->enforces_quotas ? look->filesystem : filesystem_named(NULL);
    bool has_rdma = backend_named(look->backend)->is_in_kernel && look->rdma_addresses.count;
    AUTO(machine_row, machine);

    TRY(db_machine(lab, look->machine, id, &machine));
    if (machine.other_server)
        return lab_fail(lab, ALREADY_TAKEN, "%s is the same machine as the server %s",
                        enrollment->host.name, machine.other_server);
    TRY(record_enrollment(lab, effects, enrollment));
    TRY(db_server_detect(lab, id, look->backend, has_rdma ? "rdma" : "tcp", quotas->name,
                         look->mount_point));
    TRY(record_targets(lab, enrollment));
    if (quotas != look->filesystem)
        lab_warn(lab, "%s " QUOTAS_OFF, enrollment->host.name);
    return warn_of_host_accounts(lab);
}
