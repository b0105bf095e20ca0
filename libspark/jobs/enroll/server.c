#include "jobs/enroll/server.h"

#include "apply/local_accounts.h"
#include "apply/management.h"
#include "backend/nfs/backend.h"
#include "base/names.h"
#include "base/text.h"
#include "store/change.h"
#include "store/quotas.h"

/* The folders that the server will be given, some of which were recorded before it could be asked.
 */
static spark_status describe_folders(spark_lab *lab, struct script *script, const struct host *host,
                                     const char *root)
{
    const char *archive = lab_setting(lab, "archive.folder");
    AUTO_BUFFER(exported);
    AUTO_BUFFER(homes);
    AUTO_BUFFER(others);

    TRY(db_text(
        lab, &exported,
        "SELECT group_concat(path, char(10)) FROM (SELECT ?2 || '/share' AS path UNION ALL"
        " SELECT path FROM exports WHERE removed_at IS NULL AND ifnull(server_id, ?1) = ?1)",
        host->id, root));
    TRY(db_text(lab, &homes,
                "SELECT ifnull((SELECT homes FROM servers WHERE id = ?), ? || '/home')", host->id,
                root));
    /* The root itself is never changed, so a server that is in use need not leave it. */
    if (!host->enrolled)
        buffer_printf(&others, "%s\n", root);
    buffer_printf(&others, "%s\n%s%s", buffer_text(&homes), *archive ? archive : root,
                  *archive ? "" : "/archive");
    script_set_buffer(script, "exported_folders", &exported);
    script_set_buffer(script, "other_folders", &others);
    return management_describe(lab, script, host);
}

spark_status server_contact(spark_lab *lab, const struct host *host, const char *backend,
                            struct buffer *root, const spark_option *options, enrollments *list)
{
    struct enrollment *enrollment = vector_push(list);
    AUTO_SCRIPT(script, lab);

    if (!enrollment)
        return fail_memory(&lab->error);
    enrollment->host = *host;
    script_include_common(&script);
    script_include(&script, "server/ganesha.sh server/acls.sh server/enroll.sh");
    script_set(&script, "role", "server");
    script_set(&script, "backend", backend);
    script_set_buffer(&script, "root", root);
    TRY(describe_folders(lab, &script, host, buffer_text(root)));
    TRY(enroll_hosts(lab, &script, list, options));

    bool refused =
        streq(enrollment->failure, "refused") || reply_fact(&enrollment->reply, "refused");
    if (enrollment->failure)
        return lab_fail(lab, refused ? SPARK_REFUSED : SPARK_FAILED, "cannot enrol %s: %s",
                        host->name, buffer_text(&enrollment->detail));

    const char *resolved = reply_fact(&enrollment->reply, "root_folder");
    buffer_truncate(root, 0);
    return data_path_parse(resolved ? resolved : "", root, &lab->error);
}

spark_status server_set_targets(spark_lab *lab, int64_t id, const strings *targets)
{
    AUTO_STRINGS(wanted);
    AUTO_STRINGS(present);

    TRY(db_strings(lab, &present, "SELECT address FROM targets WHERE server_id = ?", id));
    EACH (text, targets) {
        struct address target;
        TRY(address_parse(*text, &target, &lab->error));
        TRY(strings_add(&wanted, target.text, &lab->error));
        TRY(db_record(
            lab, "server.add-target",
            "INSERT INTO targets (server_id, address, prefix) VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET prefix = excluded.prefix WHERE prefix != excluded.prefix"
            " RETURNING (SELECT name FROM hosts WHERE id = server_id), address || '/' || prefix",
            id, target.text, target.prefix));
    }
    EACH (address, &present)
        if (!strings_contain(&wanted, *address))
            TRY(db_record(lab, "server.remove-target",
                          "DELETE FROM targets WHERE server_id = ? AND address = ?"
                          " RETURNING (SELECT name FROM hosts WHERE id = server_id), address",
                          id, *address));
    return SPARK_OK;
}

/* Fills a column that was neither given nor detected before. */
#define DETECTED(column)                                                                           \
    "UPDATE servers SET " column " = ?2 WHERE id = ?1 AND " column " IS NULL"                      \
    " RETURNING (SELECT name FROM hosts WHERE id = ?1), '" column ": ' || ?2"

static spark_status record_targets(spark_lab *lab, const struct enrollment *enrollment)
{
    int64_t id = enrollment->host.id;
    AUTO_STRINGS(targets);
    int64_t known;
    int64_t rdma;

    TRY(db_integer(lab, &known, "SELECT count(*) FROM targets WHERE server_id = ?", id));
    TRY(db_integer(lab, &rdma, "SELECT transport = 'rdma' FROM servers WHERE id = ?", id));
    if (known)
        return SPARK_OK;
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

spark_status server_record_contact(spark_lab *lab, const struct enrollment *enrollment)
{
    const struct reply *reply = &enrollment->reply;
    const char *backend = reply_fact(reply, "backend");
    int64_t id = enrollment->host.id;
    AUTO_BUFFER(twin);

    TRY(db_text(lab, &twin, "SELECT name FROM current_servers WHERE machine = ? AND id != ?",
                reply_fact(reply, "machine"), id));
    if (twin.length)
        return lab_fail(lab, SPARK_INVALID, "%s is the same machine as the server %s",
                        enrollment->host.name, buffer_text(&twin));
    TRY(check_choice("backend", backend ? backend : "", BACKEND_NAMES, &lab->error));
    TRY(record_enrollment(lab, enrollment));
    TRY(db_record(lab, "server.detect", DETECTED("backend"), id, backend));
    TRY(db_record(lab, "server.detect", DETECTED("transport"), id,
                  backend_named(backend)->is_in_kernel && reply_fact(reply, "rdma_address")
                      ? "rdma"
                      : "tcp"));
    TRY(db_record(lab, "server.detect", DETECTED("quota_backend"), id,
                  streq(reply_fact(reply, "filesystem"), "xfs") &&
                          reply_fact(reply, "project_quotas")
                      ? "xfs"
                      : "none"));
    TRY(db_run(lab, "UPDATE servers SET mount_point = ? WHERE id = ?",
               reply_fact(reply, "mount_point"), id));
    TRY(record_targets(lab, enrollment));
    if (streq(reply_fact(reply, "filesystem"), "xfs") && !reply_fact(reply, "project_quotas"))
        lab_warn(lab, "%s " QUOTAS_OFF, enrollment->host.name);
    return warn_of_host_accounts(lab);
}
