/* Looks at the exports and homes of a lab that exists already, and takes them over when asked. */
#include "command/adopt.h"

#include "apply/management.h"
#include "apply/model.h"
#include "base/file.h"
#include "base/quote.h"
#include "command/command.h"
#include "store/lookup.h"

static const struct host this_machine = {.name = "this machine", .enrolled = true};

static void adoption_free(struct adoption *adoption)
{
    model_free(&adoption->model);
    buffer_free(&adoption->managers);
    strings_free(&adoption->skipped);
    strings_free(&adoption->names);
    json_decref(adoption->findings);
}

spark_status adoption_report(struct adoption *adoption, const struct finding *finding)
{
    static const char *const actions[] = {"take", "leave", "managed"};
    struct error *error = &adoption->lab->error;

    TRY(buffer_check(finding->detail, error));
    TRY(strings_add(&adoption->names, finding->name, error));
    return json_push(adoption->findings,
                     json_pack("{ss so so so so so so ss so}", "kind", finding->kind, "name",
                               json_text(finding->name), "path", json_text(finding->path), "client",
                               json_text(finding->client), "options", json_text(finding->options),
                               "uid", finding->uid < 0 ? json_null() : json_integer(finding->uid),
                               "flags", json_strings(finding->flags), "action",
                               actions[finding->action], "detail",
                               json_text(buffer_text(finding->detail))),
                     error);
}

const char *adoption_keep(struct plan *plan, strings *texts, const char *text)
{
    AUTO_BUFFER(safe);

    if (!text)
        return NULL;
    quote_terminal(&safe, text);
    PLAN_TRY(plan, strings_add(texts, plan_keep(plan, &safe), plan->error));
    return plan->status == SPARK_OK ? texts->items[texts->count - 1] : "";
}

void adoption_check_overlap(const struct adoption *adoption, const char *path, struct buffer *why)
{
    const struct server *server = adoption->server;

    if (server && path_is_within(server->root, path))
        buffer_printf(why, "it holds the lab's root, %s", server->root);
    EACH (export, &adoption->model.exports)
        if (!why->length && server && export->server == server &&
            (path_is_within(export->path, path) || path_is_within(path, export->path)))
            buffer_printf(why, "it overlaps the export %s", export->name);
}

static spark_status choose_host(struct adoption *adoption, const char *name)
{
    spark_lab *lab = adoption->lab;
    int64_t id;

    TRY(model_load_now(lab, &adoption->model));
    if (name) {
        TRY(find_server(lab, name, &id));
        adoption->server = model_find(&adoption->model.servers, id);
    } else if (adoption->model.servers.count > 1) {
        return lab_fail(lab, BAD_USAGE, "the lab has several servers; name one with --server");
    } else if (adoption->model.servers.count) {
        adoption->server = adoption->model.servers.items;
    }
    if (adoption->server && adoption->server->host.enrolled)
        adoption->host = &adoption->server->host;
    else if (adoption->server)
        return lab_fail(lab, NOT_APPLICABLE, "%s is not enrolled; run `sparklab server enroll %s`",
                        adoption->server->host.name, adoption->server->host.name);
    return management_accounts(lab, adoption->host, &adoption->managers);
}

static spark_status read_request(struct adoption *adoption, const spark_option *options)
{
    spark_lab *lab = adoption->lab;
    bool take = option_flag(options, "take");

    TRY(option_values(options, "skip", ",", &adoption->skipped, &lab->error));
    TRY(choose_host(adoption, option_text(options, "server")));
    adoption->may_chown = option_flag(options, "chown");
    adoption->takes_orphans = option_flag(options, "orphans");
    if (adoption->takes_orphans && lab_has_directory(lab))
        return lab_fail(
            lab, NOT_APPLICABLE,
            "--orphans is for local identity; with a directory, only its people can be users");
    if (take && !option_text(options, "exports") && !option_text(options, "homes"))
        return lab_fail(lab, BAD_USAGE, "say what to take: give --exports, --homes or both");
    if (take && !adoption->server)
        return lab_fail(
            lab, NOT_APPLICABLE,
            "there is no server to take anything over on; run `sparklab server add` first");
    if (!adoption->server)
        lab_note(lab, "no server is recorded, so the folders are looked for on this machine");
    return SPARK_OK;
}

static spark_status cmd_adopt(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(adoption_free)
    struct adoption adoption = {
        .lab = lab, .effects = &request->effects, .host = &this_machine, .findings = json_array()};
    AUTO(old_exports, exports);
    AUTO(old_homes, homes);
    const char *exports_path = option_text(options, "exports");
    const char *homes_path = option_text(options, "homes");

    TRY(read_request(&adoption, options));
    if (homes_path)
        TRY(homes_survey(&adoption, homes_path, &homes));
    if (homes_path && !homes.obstacle.length)
        TRY(exports_check_homes(&adoption, exports_path, &homes.obstacle));
    if (exports_path || !homes_path)
        TRY(exports_survey(&adoption, exports_path, &exports));
    EACH (name, &adoption.skipped)
        if (!strings_contain(&adoption.names, *name))
            return lab_fail(lab, UNKNOWN_RECORD, "--skip: no home or export is named '%.100s'",
                            *name);
    if (option_flag(options, "take")) {
        TRY(homes_path ? homes_take(&adoption, &homes) : change_start(lab));
        TRY(exports_take(&adoption, &exports));
        TRY(homes_change_owners(&adoption, &homes));
    } else if (homes.obstacle.length) {
        lab_warn(lab, "the homes cannot be taken as they are: %s", buffer_text(&homes.obstacle));
    }
    return json_give(adoption.findings, &request->answer, &lab->error);
}

// clang-format off
const struct spark_noun adopt_noun = {"adopt", "Take over the exports and homes that a server has already", COMMANDS(
    {
        .summary = "Show what can be taken over from a lab that exists already, and take it",
        .details = "Without --take, nothing changes. It flags orphans, uid clashes, world exports and no_root_squash. No data is moved, and the old exports file is never edited.",
        .example = "adopt --exports /etc/exports --homes /srv/home",
        .options = OPTIONS(
            {"exports", "FILE", "an exports file; by default, all of the server's own"},
            {"homes", "DIR", "the server's folder of homes"},
            {"server", "NAME", "which server, if there are several"},
            {"take", NULL, "record and apply what it shows as 'take'"},
            {"skip", "NAME...", "a home or export to leave; may be repeated"},
            {"orphans", NULL, "make users for homes that have no account, with local identity"},
            {"chown", NULL, "change owners where they are in the way"}),
        .run = cmd_adopt, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_ALONE | SPARK_SLOW,
        .columns = COLUMNS(
            {"kind", "KIND", SPARK_TEXT}, {"name", "NAME", SPARK_TEXT}, {"path", "PATH", SPARK_TEXT},
            {"client", "CLIENT", SPARK_TEXT}, {"uid", "UID", SPARK_NUMBER}, {"flags", "FLAGS", SPARK_TEXT},
            {"action", "ACTION", SPARK_TEXT}, {"detail", "DETAIL", SPARK_TEXT}),
    })};
// clang-format on
