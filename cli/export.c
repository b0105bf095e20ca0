#include "command.h"

// clang-format off
#define KIND_OPTION {"kind", "KIND", "dataset, models, project or course"}
#define QUOTA_OPTION {"quota", "SIZE", "its size, or 'none'"}
#define SECURITY_OPTION {"security", "FLAVOUR", "sys, krb5, krb5i, krb5p, or 'server' for its server's"}
#define AUDIT_OPTION {"audit", NULL, "have the server record who uses which file"}
#define GRANTEE_OPTIONS {"group", "GROUP", "a group; may be repeated"}, {"user", "LOGIN", "a user; may be repeated"}

const struct noun export_noun = {"export", "Shared folders, and who may use them", COMMANDS(
    {
        .verb = "add",
        .operands = "NAME",
        .summary = "Make a shared folder",
        .details = "Nodes have it at /lab/share/NAME. Nobody can use it before a grant. With --path, the folder's own owner, mode and ACL are replaced; what is in it stays as it is.",
        .example = "export add imagenet --kind dataset --path /srv/data/imagenet",
        .options = OPTIONS(
            KIND_OPTION,
            {"server", "SERVER", "where it lives"},
            {"path", "DIR", "a folder that exists on the server"},
            QUOTA_OPTION, SECURITY_OPTION, AUDIT_OPTION),
        .change_one = spark_export_add,
    }, {
        .verb = "grant",
        .operands = "NAME",
        .summary = "Let a group or user read it, or write too",
        .example = "export grant imagenet --group cs101",
        .options = OPTIONS(GRANTEE_OPTIONS, {"rw", NULL, "allow writing"},
                           {"until", "DATE", "when the grant ends, or 'never'"}),
        .change_one = spark_export_grant,
    }, {
        .verb = "revoke",
        .operands = "NAME",
        .summary = "End a grant",
        .example = "export revoke imagenet --group cs101",
        .options = OPTIONS(GRANTEE_OPTIONS),
        .change_one = spark_export_revoke,
    }, {
        .verb = "list",
        .summary = "List the exports",
        .example = "export list",
        .query = spark_export_list,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"kind", "KIND", COLUMN_TEXT}, {"server", "SERVER", COLUMN_TEXT},
            {"path", "PATH", COLUMN_TEXT}, {"quota_bytes", "QUOTA", COLUMN_SIZE},
            {"grants", "GRANTS", COLUMN_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one export",
        .example = "export show imagenet",
        .query_one = spark_export_show,
    }, {
        .verb = "set",
        .operands = "NAME",
        .summary = "Change an export",
        .example = "export set imagenet --quota 2T",
        .options = OPTIONS(KIND_OPTION, QUOTA_OPTION, SECURITY_OPTION, AUDIT_OPTION,
                           {"no-audit", NULL, "stop recording that"}),
        .change_one = spark_export_set,
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "End all access to it, and keep the folder",
        .example = "export remove imagenet",
        .change_one = spark_export_remove,
    })};
// clang-format on
