#include "command/export.h"

#include "apply/folder.h"
#include "base/names.h"
#include "command/command.h"
#include "store/common.h"
#include "store/counters.h"
#include "store/quotas.h"

struct export_request {
    const char *name;
    int64_t server_id; /* 0 while the lab has none */
    struct buffer path;
    bool adopted;
};

static void request_free(struct export_request *wanted)
{
    buffer_free(&wanted->path);
}

static spark_status choose_place(spark_lab *lab, const spark_option *options,
                                 struct export_request *wanted)
{
    if (option_text(options, "server"))
        TRY(find_server(lab, option_text(options, "server"), &wanted->server_id));
    else
        TRY(db_integer(
            lab, &wanted->server_id,
            "SELECT coalesce((SELECT server_id FROM exports WHERE name = ? AND removed_at IS NULL), min(id))"
            " FROM current_servers",
            wanted->name));
    wanted->adopted = option_text(options, "path");
    if (!wanted->adopted)
        return db_text(lab, &wanted->path,
                       "SELECT root || '/share/' || ? FROM servers WHERE id = ?", wanted->name,
                       wanted->server_id);
    TRY(data_path_parse(option_text(options, "path"), &wanted->path, &lab->error));
    return wanted->server_id ? server_resolve_folder(lab, wanted->server_id, &wanted->path)
                             : SPARK_OK;
}

/* Whoever may enter a folder reaches all that lies under it, so no two may lie in each other. */
static spark_status refuse_nesting(spark_lab *lab, const struct export_request *wanted)
{
    return fail_if(
        lab, SPARK_INVALID,
        "SELECT format('bad folder ''%s'': it overlaps %s at %s', ?1, what, path) FROM"
        " (SELECT 'the export ' || name AS what, path FROM exports"
        " WHERE removed_at IS NULL AND server_id IS nullif(?2, 0)"
        " UNION ALL SELECT 'the homes', homes FROM servers WHERE id = ?2"
        " UNION ALL SELECT 'the lab''s own exports', ?1 FROM servers WHERE id = ?2 AND ?1 = root || '/share')"
        " WHERE instr(path || '/', ?1 || '/') = 1 OR instr(?1 || '/', path || '/') = 1",
        wanted->path.length ? buffer_text(&wanted->path) : NULL, wanted->server_id);
}

static spark_status set_values(spark_lab *lab, const struct record *export,
                               const spark_option *options)
{
    const char *security = option_text(options, "security");

    if (security)
        TRY(record_set_security(lab, export, streq(security, "server") ? NULL : security));
    TRY(refuse_both(lab, options, "audit", "no-audit"));
    if (option_flag(options, "audit") || option_flag(options, "no-audit"))
        TRY(record_set(lab, export, "audited", option_flag(options, "audit")));
    return quota_set_from_option(lab, "export", export->id, options);
}

static spark_status create_export(spark_lab *lab, const struct export_request *wanted,
                                  const char *kind, int64_t *id)
{
    int64_t reader_gid;
    int64_t writer_gid;
    int64_t project;

    TRY(refuse_nesting(lab, wanted));
    /* The files in a folder that was exported before carry that export's groups and project. */
    TRY(db_integer(lab, id,
                   "UPDATE exports SET name = ?, kind = ?, removed_at = NULL WHERE id ="
                   " (SELECT max(id) FROM exports WHERE server_id = ? AND path = ?) RETURNING id",
                   wanted->name, kind, wanted->server_id, buffer_text(&wanted->path)));
    if (!*id) {
        TRY(allocate_unix_id(lab, &reader_gid));
        TRY(allocate_unix_id(lab, &writer_gid));
        TRY(allocate_project_id(lab, &project));
        TRY(db_integer(
            lab, id,
            "INSERT INTO exports (name, kind, server_id, path, adopted, reader_gid, writer_gid, project_id)"
            " VALUES (?, ?, nullif(?, 0), nullif(?, ''), ?, ?, ?, ?) RETURNING id",
            wanted->name, kind, wanted->server_id, buffer_text(&wanted->path), wanted->adopted,
            reader_gid, writer_gid, project));
    }
    return db_record(lab, "export.add",
                     "SELECT name, kind || coalesce(' at ' || path, '') FROM exports WHERE id = ?",
                     *id);
}

spark_status export_create(spark_lab *lab, const char *name, const char *kind, int64_t server_id,
                           const char *path, bool adopted, int64_t *id)
{
    CLEANUP(request_free)
    struct export_request wanted = {.name = name, .server_id = server_id, .adopted = adopted};

    buffer_add(&wanted.path, path);
    TRY(buffer_check(&wanted.path, &lab->error));
    return create_export(lab, &wanted, kind, id);
}

spark_status cmd_export_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    CLEANUP(request_free) struct export_request wanted = {.name = name};
    int64_t id;

    TRY(check_name("export", name, &lab->error));
    TRY(choose_place(lab, options, &wanted));
    TRY(change_start(lab));
    TRY(db_integer(lab, &id, "SELECT id FROM exports WHERE name = ? AND removed_at IS NULL", name));
    if (!id)
        TRY(create_export(lab, &wanted, option_or(options, "kind", "dataset"), &id));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('%s exists as a %s at %s; choose another name', name, kind, coalesce(path, 'no server yet'))"
        " FROM exports WHERE id = ? AND (kind != ? OR server_id != ? OR (? AND path IS NOT ?))",
        id, option_text(options, "kind"), wanted.server_id, wanted.adopted,
        buffer_text(&wanted.path)));
    return set_values(lab, &(struct record){"exports", id, "export.set", name}, options);
}

static spark_status cmd_export_set(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    struct record export = {"exports", 0, "export.set", name};

    TRY(require_options(lab, options));
    TRY(find_export(lab, name, &export.id));
    TRY(option_set_text(lab, &export, options, "kind"));
    return set_values(lab, &export, options);
}

spark_status export_retire(spark_lab *lab, int64_t id)
{
    TRY(grants_close(lab, id, 0, 0));
    return db_record(
        lab, "export.remove",
        "UPDATE exports SET removed_at = now() WHERE id = ? RETURNING name, path || ' is kept'",
        id);
}

static spark_status cmd_export_remove(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    int64_t gone;
    int64_t id;

    TRY(db_integer(lab, &gone, "SELECT min(removed_at IS NOT NULL) FROM exports WHERE name = ?",
                   name));
    if (gone)
        return SPARK_OK;
    TRY(find_export(lab, name, &id));
    return export_retire(lab, id);
}

typedef VECTOR(struct grant_fact) grant_facts;

static void grant_facts_free(grant_facts *list)
{
    free(list->items);
}

/* One grant like `pattern` for each group and user that the options name. */
static spark_status list_grantees(spark_lab *lab, const spark_option *options,
                                  const struct grant_fact *pattern, grant_facts *list)
{
    AUTO_STRINGS(names);

    TRY(option_values(options, "group", ",", &names, &lab->error));
    size_t group_count = names.count;
    TRY(option_values(options, "user", ",", &names, &lab->error));
    if (!names.count)
        return lab_fail(lab, SPARK_INVALID, "say for whom: give --group or --user");
    for (size_t i = 0; i < names.count; i++) {
        struct grant_fact *grant = vector_push(list);
        if (!grant)
            return fail_memory(&lab->error);
        *grant = *pattern;
        TRY(i < group_count ? find_group(lab, names.items[i], &grant->group_id)
                            : find_user(lab, names.items[i], &grant->user_id));
    }
    return SPARK_OK;
}

/* The policy lets no student write, so such a grant would not do what it says. */
static spark_status refuse_writing_students(spark_lab *lab, const struct grant_fact *grant)
{
    return fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('whoever writes to %s reaches all that is handed in, so its students cannot', " EXPORT_NAME
        ")"
        " || iif(valid_to, '', format('; `sparklab group add-member %s LOGIN --staff` makes someone staff', " GROUP_NAME
        ")) FROM courses c WHERE export_id = ?1 AND ?4 AND (?2 IN (?5, group_id) OR (SELECT max(role) != 'staff'"
        " FROM memberships m WHERE m.group_id = c.group_id AND user_id = ?3 AND m.valid_to IS c.valid_to))"
        " AND id = (SELECT max(id) FROM courses WHERE export_id = ?1)",
        grant->export_id, grant->group_id, grant->user_id, grant->writable, GROUP_EVERYONE);
}

static spark_status cmd_export_grant(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    struct grant_fact pattern = {.writable = option_flag(options, "rw")};
    CLEANUP(grant_facts_free) grant_facts list = {0};

    TRY(find_export(lab, request->operands[0], &pattern.export_id));
    TRY(option_until(lab, options, &pattern.ends_at));
    TRY(list_grantees(lab, options, &pattern, &list));
    EACH (grant, &list) {
        TRY(refuse_writing_students(lab, grant));
        TRY(check_until(lab, grant->ends_at, grant->user_id, grant->group_id));
        TRY(grant_open(lab, grant));
        TRY(warn_if_shut_out(lab, grant->user_id));
        TRY(warn_if_course_is_over(lab, grant->group_id));
    }
    return SPARK_OK;
}

static spark_status cmd_export_revoke(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    struct grant_fact pattern = {0};
    CLEANUP(grant_facts_free) grant_facts list = {0};

    TRY(find_export(lab, name, &pattern.export_id));
    TRY(list_grantees(lab, request->options, &pattern, &list));
    /* Taking access away is never refused for what it leaves behind. */
    lab->effects.must_go_through = true;
    EACH (grant, &list)
        TRY(grants_close(lab, grant->export_id, grant->group_id, grant->user_id));
    EACH (grant, &list) {
        AUTO_BUFFER(groups);
        AUTO_BUFFER(login);
        TRY(db_text(lab, &login, "SELECT login FROM users WHERE id = ?", grant->user_id));
        TRY(db_text(
            lab, &groups,
            "SELECT " GROUP_NAME " FROM grants WHERE export_id = ?1 AND ?2 AND " IN_FORCE
            " AND group_id IN"
            " (SELECT 1 UNION SELECT group_id FROM memberships WHERE user_id = ?2 AND " IN_FORCE
            ")",
            grant->export_id, grant->user_id));
        if (groups.length)
            lab_warn(lab, "%s still reaches %s through the group %s", buffer_text(&login), name,
                     buffer_text(&groups));
    }
    return SPARK_OK;
}

/* ?1 is the nodes' prefix. */
#define EXPORTS                                                                                                    \
    "SELECT name, kind, (SELECT name FROM hosts WHERE id = server_id) AS server, path,"                            \
    " ?1 || '/share/' || name AS mount, nullif(q.bytes, 0) AS quota_bytes, nullif(q.files, 0) AS quota_files,"     \
    " coalesce(security, (SELECT security FROM servers WHERE id = server_id)) AS security,"                        \
    " audited AS \"audit?\", reader_gid, writer_gid, project_id,"                                                  \
    " (SELECT json_group_array(json_object('group', " GROUP_NAME ", 'user', " USER_LOGIN                           \
    ", 'role', role, 'mode', mode, 'until', time_text(ends_at))) FROM grants WHERE export_id = e.id AND " IN_FORCE \
    ") AS \"grants*\""                                                                                             \
    " FROM exports e JOIN export_quotas q ON q.export_id = e.id WHERE removed_at IS NULL"

static spark_status cmd_export_list(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(lab, &request->answer, EXPORTS " ORDER BY name",
                        lab_setting(lab, "lab.prefix"));
}

static spark_status cmd_export_show(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_export(lab, request->operands[0], &id));
    return db_give_object(lab, &request->answer, EXPORTS " AND id = ?2",
                          lab_setting(lab, "lab.prefix"), id);
}

// clang-format off
#define KIND_OPTION {"kind", "dataset|models|project|course", "what it holds"}
#define QUOTA_OPTION {"quota", "SIZE", "its size, or 'none'"}
#define SECURITY_OPTION {"security", "sys|krb5|krb5i|krb5p|server", "its security flavour; 'server' follows its server"}
#define AUDIT_OPTION {"audit", NULL, "have the server record who uses which file"}
#define GRANTEE_OPTIONS {"group", "GROUP...", "a group; may be repeated"}, {"user", "LOGIN...", "a user; may be repeated"}

const struct spark_noun export_noun = {"export", "Shared folders, and who may use them", COMMANDS(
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
        .run = cmd_export_add, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "grant",
        .operands = "NAME",
        .summary = "Let a group or user read it, or write too",
        .example = "export grant imagenet --group cs101",
        .options = OPTIONS(GRANTEE_OPTIONS, {"rw", NULL, "allow writing"},
                           {"until", "DATE", "when the grant ends, or 'never'"}),
        .run = cmd_export_grant, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "revoke",
        .operands = "NAME",
        .summary = "End a grant",
        .example = "export revoke imagenet --group cs101",
        .options = OPTIONS(GRANTEE_OPTIONS),
        .run = cmd_export_revoke, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "list",
        .summary = "List the exports",
        .example = "export list",
        .run = cmd_export_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"kind", "KIND", SPARK_TEXT}, {"server", "SERVER", SPARK_TEXT},
            {"path", "PATH", SPARK_TEXT}, {"quota_bytes", "QUOTA", SPARK_SIZE},
            {"grants", "GRANTS", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one export",
        .example = "export show imagenet",
        .run = cmd_export_show, .kind = SPARK_READS, .who = ALL_ROLES,
    }, {
        .verb = "set",
        .operands = "NAME",
        .summary = "Change an export",
        .example = "export set imagenet --quota 2T",
        .options = OPTIONS(KIND_OPTION, QUOTA_OPTION, SECURITY_OPTION, AUDIT_OPTION,
                           {"no-audit", NULL, "stop recording that"}),
        .run = cmd_export_set, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "End all access to it, and keep the folder",
        .example = "export remove imagenet",
        .run = cmd_export_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    })};
// clang-format on
