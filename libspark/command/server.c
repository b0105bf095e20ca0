/* Adds, changes and lists servers. */
#include "apply/model.h"
#include "apply/realm.h"
#include "backend/fs/filesystem.h"
#include "backend/nfs/backend.h"
#include "base/file.h"
#include "base/names.h"
#include "command/command.h"
#include "jobs/enroll/enroll.h"
#include "store/exports.h"
#include "store/hosts.sql.h"
#include "store/keytabs.sql.h"
#include "store/lookup.h"
#include "store/realm.sql.h"

enum {
    TEMPLATE_LIMIT = 64 << 10
};

#define ONLY_CUSTOM "a template, an exports file and commands are for --backend custom only"
#define FILE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

/* Reads the template too, if one is named. */
static spark_status check_custom(spark_lab *lab, const spark_option *options,
                                 struct buffer *template)
{
    const char *file = option_text(options, "exports-file");
    const char *reload = option_text(options, "reload-command");

    if (file && (*file != '/' || file[strspn(file, FILE_CHARACTERS)] || strstr(file, "/.") ||
                 file[strlen(file) - 1] == '/'))
        return lab_fail(
            lab, BAD_VALUE,
            "bad exports file '%.200s': give an absolute path of letters, digits and . _ -", file);
    if (reload && is_blank(reload))
        return lab_fail(lab, BAD_VALUE, "--reload-command is empty");
    if (!option_text(options, "template"))
        return SPARK_OK;
    AUTO_INPUT(input, option_text(options, "template"));
    TRY(lab_read_input(lab, input.name, TEMPLATE_LIMIT, &input.bytes));
    TRY(input_decode(&input, template, &lab->error));
    return export_template_check(buffer_text(template), &lab->error);
}

/* Before the server is contacted, so that a mistake leaves nothing on it. */
static spark_status check_new_backend(spark_lab *lab, const spark_option *options,
                                      struct buffer *template)
{
    int given = !!option_text(options, "template") + !!option_text(options, "exports-file") +
                !!option_text(options, "reload-command");

    if (!streq(option_text(options, "backend"), "custom"))
        return given || option_text(options, "check-command")
                   ? lab_fail(lab, BAD_USAGE, ONLY_CUSTOM)
                   : SPARK_OK;
    if (given < 3)
        return lab_fail(lab, BAD_USAGE,
                        "the custom backend needs --template, --exports-file and --reload-command");
    TRY(check_custom(lab, options, template));
    if (!option_text(options, "security"))
        return lab_fail(
            lab, BAD_USAGE,
            "sparklab cannot set Kerberos up in a custom server: say --security krb5 if "
            "you will load its keys there, or --security sys to trust the nodes' addresses");
    return SPARK_OK;
}

static spark_status set_values(spark_lab *lab, const struct record *server,
                               const spark_option *options, const strings *targets,
                               const struct buffer *template)
{
    static const char *const columns[][2] = {{"quota-backend", "quota_backend"},
                                             {"exports-file", "exports_file"},
                                             {"check-command", "check_command"},
                                             {"reload-command", "reload_command"}};

    TRY(option_set_text(lab, server, options, "transport"));
    if (option_text(options, "security")) {
        TRY(record_set_security(lab, server, option_text(options, "security")));
        TRY(db_server_choose_security(lab, server->id));
    }
    TRY(option_set_text(lab, server, options, "realm"));
    if (option_text(options, "realm"))
        TRY(db_servers_follow_realm(lab, server->id));
    if (template->length)
        TRY(record_set(lab, server, "template", buffer_text(template)));
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        if (option_text(options, columns[i][0]))
            TRY(record_set(lab, server, columns[i][1], option_text(options, columns[i][0])));
    return targets->count ? server_set_targets(lab, server->id, targets) : SPARK_OK;
}

static spark_status refuse_impossible(spark_lab *lab, int64_t id)
{
    AUTO(server_setup_row, server);

    TRY(db_server_setup(lab, id, &server));
    if (server.has_custom_settings && !streq(server.backend, "custom"))
        return lab_fail(lab, BAD_USAGE, ONLY_CUSTOM);
    if (backend_named(server.backend)->is_tcp_only && streq(server.transport, "rdma"))
        return lab_fail(lab, BAD_VALUE, "the %s backend serves TCP only; for RDMA use knfsd",
                        server.backend);
    if (filesystem_of_server(&server)->volumes && !backend_named(server.backend)->serves_volumes)
        return lab_fail(
            lab, BAD_VALUE,
            "--quota-backend %s needs knfsd: the %s backend could show nodes the snapshots",
            server.quota_backend, server.backend);
    return SPARK_OK;
}

/* Says what the flavour leaves open, and has the nodes prove that they can still mount. */
static spark_status follow_security(spark_lab *lab, int64_t id, struct effects *effects)
{
    AUTO(server_security_row, server);

    TRY(db_server_security(lab, id, &server));
    if (streq(server.security, "sys"))
        return strings_addf(
            &effects->notes, &lab->error,
            "%s believes any uid that a node's address sends; see \"Who is trusted\" in the manual",
            server.name);
    if (streq(server.realm ? server.realm : usual_realm(lab), "lab") &&
        backend_named(server.backend)->realm_note)
        TRY(strings_addf(&effects->notes, &lab->error, "%s %s", server.name,
                         backend_named(server.backend)->realm_note));
    return !streq(server.backend, "custom") ? db_keytab_hosts(lab, &effects->mounts_to_prove)
                                            : SPARK_OK;
}

/* The old flavour is not to end before the new one can start. */
static spark_status prepare_realm(spark_lab *lab, const char *name, const spark_option *options)
{
    const char *security = option_text(options, "security");
    const char *realm = option_text(options, "realm");
    AUTO(server_security_row, row);
    AUTO(model, model);
    int64_t id;

    if ((!security && !realm) || lab->asked.dry_run || lab->asked.no_apply || change_is_open(lab))
        return SPARK_OK;
    TRY(find_server(lab, name, &id));
    TRY(db_server_security(lab, id, &row));
    realm = realm ? realm : row.realm ? row.realm : usual_realm(lab);
    TRY(model_load_now(lab, &model));
    return realm_prepare(lab, &model, &(struct realm_change){id, security, realm});
}

static bool differ(const char *recorded, const char *given)
{
    return recorded && given && !streq(recorded, given);
}

/* Finds the server of this name, if it is the one that the options describe. */
static spark_status find_same(spark_lab *lab, const char *name, const char *root,
                              const spark_option *options, int64_t *id)
{
    const char *address = option_text(options, "address");
    AUTO(server_setup_row, old);
    int64_t holder;

    TRY(db_find_server(lab, name, id));
    TRY(db_server_with_address(lab, address, &holder));
    TRY(db_server_setup(lab, *id ? *id : holder, &old));
    if (!*id && holder)
        return lab_fail(lab, ALREADY_TAKEN, "duplicate address %s: the server %s has it",
                        old.address ? old.address : "--local", old.name);
    if (holder != *id || differ(old.root, root) ||
        differ(old.backend, option_text(options, "backend")) ||
        differ(old.exports_file, option_text(options, "exports-file")))
        return lab_fail(lab, ALREADY_TAKEN,
                        "%s exists, as %s at %s:%s; `sparklab server set` changes its address, but"
                        " another root or backend needs `sparklab server remove` first",
                        old.name, old.backend ? old.backend : "a server",
                        old.address ? old.address : "this machine", old.root);
    return SPARK_OK;
}

/* It would become that of all servers, which is more than adding one should do. */
static spark_status refuse_second_realm(spark_lab *lab, const char *realm)
{
    AUTO_BUFFER(present);

    TRY(db_realm_of_servers(lab, &present));
    if (!realm || !present.length || streq(realm, buffer_text(&present)))
        return SPARK_OK;
    return lab_fail(lab, NOT_APPLICABLE,
                    "all servers have one realm, which is now \"%s\"; `sparklab server set NAME"
                    " --realm %s` changes it for all",
                    buffer_text(&present), realm);
}

static spark_status cmd_server_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    struct host host = {
        .is_server = true, .name = name, .address = option_text(options, "address")};
    bool enroll = !lab->asked.dry_run && !lab->asked.no_apply;
    AUTO_ENROLLMENTS(list);
    AUTO_STRINGS(targets);
    AUTO_BUFFER(root);
    AUTO_BUFFER(template);

    TRY(check_host_name(name, &lab->error));
    TRY(server_read_addresses(lab, options, &targets));
    TRY(check_new_backend(lab, options, &template));
    if (!host.address == !option_flag(options, "local"))
        return lab_fail(lab, BAD_USAGE,
                        "say where the server is: --address HOST, or --local for this machine");
    if (!option_text(options, "root"))
        return lab_fail(lab, BAD_USAGE,
                        "say where on the server the homes and exports go, as in --root /srv/lab");
    TRY(data_path_parse(option_text(options, "root"), &root, &lab->error));
    TRY(find_same(lab, name, NULL, options, &host.id));
    TRY(refuse_second_realm(lab, option_text(options, "realm")));
    if (enroll && !host.id)
        TRY(server_contact(lab, &host, option_text(options, "backend"), &root, options, &list));

    TRY(change_start(lab));
    TRY(find_same(lab, name, buffer_text(&root), options, &host.id));

    bool is_new = !host.id;
    if (is_new) {
        TRY(db_host_insert(lab, "server", name, host.address, &host.id));
        TRY(db_server_insert(lab, host.id, option_text(options, "backend"), buffer_text(&root),
                             option_text(options, "transport"),
                             option_text(options, "quota-backend"),
                             option_or(options, "security", "krb5")));
        /* With the campus's realm people need tickets of their own, so no setting brings it in. */
        if (!option_text(options, "security"))
            TRY(db_server_choose_own_realm(lab, host.id));
    }
    TRY(set_values(lab, &(struct record){"servers", host.id, "server.set", name}, options, &targets,
                   &template));
    EACH (enrollment, &list) {
        enrollment->host.id = host.id;
        TRY(server_record_contact(lab, &request->effects, enrollment));
    }
    TRY(refuse_impossible(lab, host.id));
    return is_new ? follow_security(lab, host.id, &request->effects) : SPARK_OK;
}

static spark_status cmd_server_enroll(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    AUTO(model, model);
    AUTO_ENROLLMENTS(list);
    AUTO_BUFFER(root);
    int64_t id;

    TRY(find_server(lab, name, &id));
    TRY(model_load_now(lab, &model));

    const struct server *server = model_find(&model.servers, id);
    if (!server)
        return lab_fail(lab, NOT_APPLICABLE, "commit %s before enrolling it", name);
    buffer_add(&root, server->root);
    if (!lab->asked.dry_run)
        TRY(server_contact(lab, &server->host, server->backend, &root, request->options, &list));
    TRY(change_start(lab));
    if (lab->asked.dry_run)
        return journal_add(lab, "server.enroll", name, "%s", "");

    const char *mount_point = list.items->look.mount_point;
    if (differ(server->mount_point, mount_point) && !option_flag(request->options, "force"))
        return lab_fail(lab, UNSAFE,
                        "%s was on the filesystem at %s, and is now on %s: mount it again, or give"
                        " --force if it has moved",
                        server->root, server->mount_point, mount_point);
    TRY(record_set(lab, (&(struct record){"servers", id, "server.set", name}), "root",
                   buffer_text(&root)));
    TRY(server_record_contact(lab, &request->effects, list.items));
    return refuse_impossible(lab, id);
}

static spark_status cmd_server_set(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    AUTO_STRINGS(targets);
    AUTO_BUFFER(template);
    AUTO(host_row, host);
    int64_t id;

    TRY(require_options(lab, options));
    TRY(server_read_addresses(lab, options, &targets));
    /* The template may come from a pipe, for which no other command should wait. */
    TRY(check_custom(lab, options, &template));
    TRY(prepare_realm(lab, name, options));
    TRY(change_start(lab));
    TRY(find_server(lab, name, &id));
    TRY(db_host(lab, id, &host));
    if (!host.address && option_text(options, "address"))
        return lab_fail(lab, NOT_APPLICABLE, "%s is this machine, which has no address to change",
                        host.name);
    TRY(option_set_text(lab, &(struct record){"hosts", id, "server.set", name}, options,
                        "address"));
    TRY(integers_add(&request->effects.hosts_to_check, id, &lab->error));
    TRY(set_values(lab, &(struct record){"servers", id, "server.set", name}, options, &targets,
                   &template));
    if (option_text(options, "security") || option_text(options, "realm"))
        TRY(follow_security(lab, id, &request->effects));
    return refuse_impossible(lab, id);
}

static spark_status remove_server(spark_lab *lab, const char *name, bool force, int64_t *id)
{
    AUTO(export_place_rows, exports);
    AUTO(server_homes_row, homes);

    TRY(find_server(lab, name, id));
    TRY(db_exports_on_server(lab, *id, &exports));
    TRY(db_server_homes(lab, *id, &homes));
    if (!force && (homes.count || exports.count))
        return lab_fail(lab, IN_USE,
                        "%s still holds homes (%zu) or exports (%zu); with --force their files stay"
                        " there, the exports are removed, and the users get new, empty homes",
                        name, (size_t)homes.count, exports.count);
    if (!force && homes.copy_of)
        return lab_fail(lab, IN_USE, "it has a copy of the home of %s; finish that move first",
                        homes.copy_of);
    TRY(db_server_drop_homes(lab, *id));
    EACH (export, &exports)
        TRY(export_retire(lab, export->id));
    return db_host_mark_removed(lab, *id, "server.remove", "its files are kept");
}

static spark_status cmd_server_remove(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(db_host_find_removed(lab, "server", request->operands[0], &id));
    if (!id)
        TRY(remove_server(lab, request->operands[0], option_flag(request->options, "force"), &id));
    return db_host_if_due_for_cleaning(lab, id, &request->effects.hosts_to_clean);
}

static spark_status cmd_server_list(spark_lab *lab, struct spark_request *request)
{
    return db_server_list(lab, &request->answer);
}

static spark_status cmd_server_show(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_server(lab, request->operands[0], &id));
    return db_server_show(lab, id, &request->answer);
}

// clang-format off
const struct spark_option_spec enroll_options[] = {
    {"ssh-user", "USER", "the management account, which may use sudo"},
    {"ssh-port", "PORT", "the SSH port"},
    {"identity", "FILE", "your private key for this first login"},
    {"accept-new", NULL, "pin a host key that is not known yet without asking"},
    {"new-host-key", NULL, "forget the pinned host key"},
    {"no-install", NULL, "do not install missing packages"},
    {"force", NULL, "take the host over from another lab"},
    {0},
};

#define TUNING_OPTIONS                                                                             \
    {"target", "ADDR/PREFIX...", "an address that nodes mount from; one for each storage subnet"},    \
    {"transport", "rdma|tcp", "how nodes mount"},                                                  \
    {"quota-backend", "xfs|zfs|none", "how quotas are enforced"},                                      \
    {"security", "sys|krb5|krb5i|krb5p", "the security flavour; krb5 for a new server"},           \
    {"realm", "lab|campus", "whose tickets it takes; with --security, campus if kerberos.realm is set"}, \
    {"template", "FILE", "custom backend: how export rules are written"},                          \
    {"check-command", "COMMAND", "custom backend: vets new rules, in the file $1"},                \
    {"reload-command", "COMMAND", "custom backend: makes the rules in the file $1 count"}

const struct spark_noun server_noun = {"server", "NFS servers", COMMANDS(
    {
        .verb = "add",
        .operands = "NAME",
        .summary = "Record a server and enrol it",
        .details = "What is not given is detected once, shown and recorded. With --no-apply the server is not contacted; `server enroll` does that later.",
        .example = "server add store --address 10.0.0.2 --root /srv/lab --target 10.1.0.2/24",
        .options = OPTIONS(
            {"address", "HOST", "where it answers SSH"},
            {"local", NULL, "it is this machine"},
            {"root", "DIR", "the folder that gets the homes and exports"},
            {"backend", BACKEND_NAMES, "the NFS server that it runs"},
            {"exports-file", "PATH", "custom backend: where the rules go on the server"},
            TUNING_OPTIONS),
        .more_options = enroll_options,
        .run = cmd_server_add, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "enroll",
        .operands = "NAME",
        .summary = "Make the first contact again",
        .example = "server enroll store --ssh-user admin",
        .options = enroll_options,
        .run = cmd_server_enroll, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "list",
        .summary = "List the servers",
        .example = "server list",
        .run = cmd_server_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"address", "ADDRESS", SPARK_TEXT},
            {"backend", "BACKEND", SPARK_TEXT}, {"root", "ROOT", SPARK_TEXT},
            {"targets", "TARGETS", SPARK_TEXT}, {"transport", "TRANSPORT", SPARK_TEXT},
            {"pending", "PENDING", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one server",
        .example = "server show store",
        .run = cmd_server_show, .kind = SPARK_READS, .who = ALL_ROLES,
    }, {
        .verb = "set",
        .operands = "NAME",
        .summary = "Change a server",
        .details = "The targets given replace all that it has.",
        .example = "server set store --target 10.1.0.2/24 --target 10.2.0.2/24",
        .options = OPTIONS({"address", "HOST", "where it answers SSH"}, TUNING_OPTIONS),
        .run = cmd_server_set, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "Take sparklab's files off a server, and leave all data",
        .example = "server remove store",
        .options = OPTIONS({"force", NULL, "even if it holds homes or exports"}),
        .run = cmd_server_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "forget",
        .operands = "NAME",
        .summary = "Say that a removed server is gone for good",
        .details = "sparklab no longer tries to clean it. If it is ever started again, it still has its export rules.",
        .example = "server forget store",
        .run = cmd_server_forget, .kind = SPARK_CHANGES, .who = ADMINS,
    })};
// clang-format on
