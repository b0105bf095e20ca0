/* quota set and quota report. */
#include "apply/model.h"
#include "apply/observations.h"
#include "backend/fs/filesystem.h"
#include "base/date.h"
#include "base/size.h"
#include "base/text.h"
#include "command/command.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/quotas.h"

static spark_status find_holder(spark_lab *lab, const char *login, const spark_option *options,
                                struct quota_setting *quota)
{
    const char *export = option_text(options, "export");
    const char *group = option_text(options, "group");

    if (!!login + !!export + !!group != 1)
        return lab_fail(
            lab, BAD_USAGE,
            "say whose quota it is, and its size: LOGIN SIZE, or SIZE with one of --export and --group");
    if (option_flag(options, "hand-ins") && (!export || option_text(options, "until")))
        return lab_fail(lab, BAD_USAGE,
                        "--hand-ins goes with --export COURSE, and without --until");
    quota->holder = login ? "user" : export ? "export" : "group";
    if (login)
        return find_user(lab, login, &quota->holder_id);
    return export ? find_export(lab, export, &quota->holder_id)
                  : find_group(lab, group, &quota->holder_id);
}

static spark_status set_for_hand_ins(spark_lab *lab, const char *export,
                                     struct quota_setting *quota)
{
    bool has_hand_in;

    TRY(db_export_has_hand_in(lab, quota->holder_id, &has_hand_in));
    if (!has_hand_in)
        return lab_fail(lab, NOT_APPLICABLE, "%s is no course's folder, and has no hand-ins",
                        export);
    quota->holder = "hand-in";
    return quota_set(lab, quota);
}

static bool lowers(int64_t wanted, int64_t lasting)
{
    return wanted > 0 && (!lasting || lasting > wanted);
}

static spark_status refuse_lowering(spark_lab *lab, const struct quota_setting *quota)
{
    AUTO(lasting_quota_row, lasting);
    AUTO_BUFFER(limit);
    char size[SIZE_TEXT_SIZE];
    int64_t default_bytes;

    TRY(quota_default(lab, &default_bytes));
    TRY(db_quota_lasting(lab, quota->holder, quota->holder_id, default_bytes,
                         setting_number(lab->settings, "quota.default_files"), &lasting));
    if (lowers(quota->bytes, lasting.bytes))
        buffer_add(&limit, lasting.bytes ? size_format(lasting.bytes, size) : "none");
    else if (!lowers(quota->files, lasting.files))
        return SPARK_OK;
    else if (lasting.files)
        buffer_printf(&limit, "%lld files", (long long)lasting.files);
    else
        buffer_add(&limit, "none for files");
    return lab_fail(lab, BAD_VALUE,
                    "a temporary quota only raises, and the quota is %s already; to lower it, leave"
                    " --until out",
                    buffer_text(&limit));
}

static spark_status cmd_quota_set(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    const char *login = request->operands[1] ? request->operands[0] : NULL;
    const char *files = option_text(options, "files");
    struct quota_setting quota = {0};
    char date[DATE_TEXT_SIZE];
    int64_t ends_at;

    TRY(find_holder(lab, login, options, &quota));
    TRY(quota_parse(lab, request->operands[login ? 1 : 0], &quota.bytes));
    if (files && !is_one_of(files, "default|none"))
        TRY(parse_number("number of files", files, 0, 1000000000000, &quota.files, &lab->error));
    else
        TRY(quota_parse(lab, files, &quota.files));
    if (option_flag(options, "hand-ins"))
        return set_for_hand_ins(lab, option_text(options, "export"), &quota);
    TRY(option_until(lab, options, &ends_at));
    quota.ends_at = ends_at == KEEP_END ? 0 : ends_at;
    if (!ends_at)
        TRY(db_quota_end_temporary(lab, quota.holder, quota.holder_id));
    if (quota.ends_at)
        TRY(refuse_lowering(lab, &quota));
    TRY(quota_set(lab, &quota));
    /* A larger temporary quota goes before the lasting one, which would seem to have no effect. */
    TRY(db_quota_temporary_end(lab, quota.holder, quota.holder_id, &ends_at));
    if (ends_at && !quota.ends_at)
        lab_warn(lab, "a temporary quota stands until %s; add --until never to end it now",
                 date_format(ends_at, date));
    return SPARK_OK;
}

static json_t *number_if(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

static int compare_fullness(const void *a, const void *b)
{
    const struct usage *first = a;
    const struct usage *second = b;

    if (percent_full(first) != percent_full(second))
        return percent_full(first) > percent_full(second) ? -1 : 1;
    if (first->used_bytes != second->used_bytes)
        return first->used_bytes > second->used_bytes ? -1 : 1;
    return strcmp(folder_name(first), folder_name(second));
}

static json_t *row_of(const char *kind, const char *name, const struct usage *folder)
{
    bool is_server = streq(kind, "server");

    return json_pack(
        "{ss ss ss so so so so so sn sn}", "kind", kind, "name", name, "server",
        folder->server->host.name, "used_bytes", number_if(folder->measured, folder->used_bytes),
        "quota_bytes", number_if(folder->limit_bytes, folder->limit_bytes), "used_files",
        number_if(folder->measured && !is_server, folder->used_files), "quota_files",
        number_if(folder->limit_files, folder->limit_files), "percent",
        number_if(percent_full(folder) >= 0, percent_full(folder)), "promised_bytes", "unlimited");
}

/* A server's row has the size of its filesystem as the quota. */
static spark_status add_server(spark_lab *lab, const struct capacity *capacity, json_t *rows)
{
    const struct usage whole = {
        .server = capacity->server,
        .measured = capacity->measured,
        .used_bytes = capacity->size_bytes - capacity->free_bytes,
        .limit_bytes = capacity->size_bytes,
    };
    json_t *row = row_of("server", capacity->server->host.name, &whole);

    TRY(json_push(rows, row, &lab->error));
    TRY(json_put(row, "promised_bytes", json_integer(capacity->promised_bytes), &lab->error));
    return json_put(row, "unlimited", json_integer(capacity->unlimited), &lab->error);
}

/* Which folders are asked about. With no holder named, all are. */
struct usage_filter {
    int64_t user_id, group_id, export_id;
    integers members; /* sorted */
    int64_t over;     /* percent, or -1 */
};

static void usage_filter_free(struct usage_filter *filter)
{
    integers_free(&filter->members);
}

static spark_status read_filter(spark_lab *lab, const struct spark_request *request,
                                struct usage_filter *filter)
{
    const spark_option *options = request->options;
    const char *login = request->operands[0];
    const char *export = option_text(options, "export");
    const char *over = option_text(options, "over");
    AUTO_BUFFER(number);

    filter->over = -1;
    if (over) {
        buffer_add_bytes(&number, over, strlen(over) - streq(strrchr(over, '%'), "%"));
        TRY(parse_number("percentage", buffer_text(&number), 0, 1000, &filter->over, &lab->error));
    }
    if (!!login + !!export + !!option_text(options, "user") + !!option_text(options, "group") > 1)
        return lab_fail(lab, BAD_USAGE, "give only one of LOGIN, --user, --group and --export");
    TRY(login ? find_user(lab, login, &filter->user_id)
              : option_user(lab, options, &filter->user_id));
    TRY(export ? find_export(lab, export, &filter->export_id) : SPARK_OK);
    TRY(option_group(lab, options, &filter->group_id));
    return db_quota_group_members(lab, filter->group_id, &filter->members);
}

static bool names_holder(const struct usage_filter *filter)
{
    return filter->user_id || filter->group_id || filter->export_id;
}

static bool is_asked_for(const struct usage_filter *filter, const struct usage *folder)
{
    if (!names_holder(filter))
        return true;
    if (!folder->user)
        return folder->export->id == filter->export_id;
    return folder->user->id == filter->user_id || filter->group_id == GROUP_EVERYONE ||
           integers_search(&filter->members, folder->user->id);
}

static bool holds_any(const struct usage_filter *filter, const usages *folders,
                      const struct server *server)
{
    EACH (folder, folders)
        if (folder->server == server && is_asked_for(filter, folder))
            return true;
    return false;
}

static spark_status cmd_quota_report(spark_lab *lab, struct spark_request *request)
{
    AUTO(model, model);
    AUTO(usage_report, report);
    AUTO(usage_filter, filter);
    json_auto_t *rows = json_array();
    const char *silent = NULL;

    TRY(read_filter(lab, request, &filter));
    TRY(model_load_now(lab, &model));
    TRY(usage_measure(lab, &model, &report));
    if (report.folders.count)
        qsort(report.folders.items, report.folders.count, sizeof(struct usage), compare_fullness);
    EACH (folder, &report.folders)
        if (is_asked_for(&filter, folder) && percent_full(folder) >= filter.over)
            TRY(json_push(rows,
                          row_of(folder->user ? "home" : "export", folder_name(folder), folder),
                          &lab->error));
    EACH (capacity, &report.servers) {
        if (names_holder(&filter) && !holds_any(&filter, &report.folders, capacity->server))
            continue;
        if (filter.over < 0 && !names_holder(&filter))
            TRY(add_server(lab, capacity, rows));
        if (!capacity->measured)
            silent = capacity->server->host.name;
        else if (!keeps_quotas(capacity->server))
            lab_warn(lab, "%s " QUOTAS_OFF, capacity->server->host.name);
    }
    TRY(json_give(rows, &request->answer, &lab->error));
    return silent ? lab_fail(lab, HOST_FAILED, "the report lacks the use on %s", silent) : SPARK_OK;
}

// clang-format off
const struct spark_noun quota_noun = {"quota", "Limits on homes and exports", COMMANDS(
    {
        .verb = "set",
        .operands = "[LOGIN] SIZE",
        .summary = "Set the quota of a home, a group's homes or an export",
        .details = "A home has its user's quota, else the largest of the groups', else quota.default. SIZE may be 'none' for no limit, or 'default' to drop this one. With --until the quota is temporary. It can only raise another, and the lasting one returns at the first sync or apply after that date.",
        .example = "quota set ada 2T --until +14d",
        .options = OPTIONS(
            {"export", "NAME", "for this export"},
            {"hand-ins", NULL, "with --export, for each student's hand-in in that course"},
            {"group", "GROUP", "for the home of each member"},
            {"files", "N", "also limit the number of files; or 'none' or 'default'"},
            {"until", "DATE", "when it ends; 'never' also ends a temporary one"}),
        .run = cmd_quota_set, .kind = SPARK_CHANGES, .who = OPERATORS,
    }, {
        .verb = "report",
        .operands = "[LOGIN]",
        .summary = "Show use against limits, fullest first",
        .example = "quota report --over 90",
        .options = OPTIONS({"over", "PCT", "only homes and exports at least this full"},
                           {"user", "LOGIN", "only this person's home"},
                           {"group", "GROUP", "only the homes of its members"},
                           {"export", "NAME", "only this export"}),
        .run = cmd_quota_report, .kind = SPARK_READS, .who = OPERATORS,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"kind", "KIND", SPARK_TEXT}, {"server", "SERVER", SPARK_TEXT},
            {"used_bytes", "USED", SPARK_SIZE}, {"quota_bytes", "LIMIT", SPARK_SIZE},
            {"used_files", "FILES", SPARK_NUMBER}, {"quota_files", "MAX-FILES", SPARK_NUMBER},
            {"percent", "FULL", SPARK_TEXT}),
    })};
// clang-format on
