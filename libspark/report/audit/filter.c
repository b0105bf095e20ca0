/* The options that the auditor's queries share. */
#include "base/date.h"
#include "base/text.h"
#include "report/audit/audit.h"
#include "store/audit.sql.h"

void audit_filter_free(struct audit_filter *filter)
{
    integers_free(&filter->user_ids);
    buffer_free(&filter->export);
    buffer_free(&filter->path);
}

spark_status option_time(spark_lab *lab, const spark_option *options, const char *name, bool is_end,
                         int64_t *time)
{
    const char *text = option_text(options, name);

    return text ? date_parse(text, is_end ? DAY_END : DAY_START, lab_setting(lab, "lab.timezone"),
                             lab->now, time, &lab->error)
                : SPARK_OK;
}

static spark_status read_names(spark_lab *lab, const char *export, struct audit_filter *filter)
{
    AUTO(names_ever_row, known);

    TRY(db_login_holders(lab, filter->user, &filter->user_ids));
    TRY(db_names_ever(lab, filter->user, filter->host, export, &known));
    if (known.earlier_holders)
        lab_warn(lab, "the login %s once belonged to who is now %s; ask for them by that name",
                 filter->user, known.earlier_holders);
    if (filter->host && !known.host_kind)
        return lab_fail(lab, UNKNOWN_NODE,
                        "there has never been a node '%.100s'; `sparklab node list` shows them",
                        filter->host);
    if (export && !known.export)
        return lab_fail(
            lab, UNKNOWN_EXPORT,
            "there has never been an export '%.100s'; `sparklab export list` shows them", export);
    filter->host_is_server = streq(known.host_kind, "server");
    filter->names_export = export;
    buffer_add(&filter->export, export ? known.export : "");
    return buffer_check(&filter->export, &lab->error);
}

static spark_status read_path(spark_lab *lab, const char *typed, struct audit_filter *filter)
{
    AUTO_STRINGS(names);
    AUTO_BUFFER(path);
    AUTO(path_owner_row, owner);

    TRY(strings_split(&names, typed, "/", &lab->error));
    if (*typed != '/' || strings_contain(&names, ".."))
        return lab_fail(
            lab, BAD_VALUE,
            "bad path '%.200s': give an absolute one without '..', as a node or the server has it",
            typed);
    EACH (name, &names)
        if (!streq(*name, "."))
            buffer_printf(&path, "/%s", *name);
    TRY(buffer_check(&path, &lab->error));
    TRY(db_path_owner(lab, buffer_text(&path), lab_setting(lab, "lab.prefix"), &owner));
    if (owner.export && !filter->names_export)
        buffer_add(&filter->export, owner.export);
    buffer_add(&filter->path, owner.found ? owner.server_path : buffer_text(&path));
    filter->has_path = true;
    filter->home_of = owner.user_id;
    filter->is_deep = owner.is_deep;
    TRY(buffer_check(&filter->export, &lab->error));
    return buffer_check(&filter->path, &lab->error);
}

spark_status filter_read(spark_lab *lab, const spark_option *options, struct audit_filter *filter)
{
    const char *limit = option_or(options, "limit", "all");
    const char *path = option_text(options, "path");

    filter->until = INT64_MAX;
    filter->action = option_text(options, "action");
    filter->user = option_text(options, "user");
    filter->host = option_text(options, "node");
    TRY(option_time(lab, options, "since", false, &filter->since));
    TRY(option_time(lab, options, "until", true, &filter->until));
    if (filter->since > filter->until)
        return lab_fail(lab, BAD_VALUE, "--since %s is later than --until %s",
                        option_text(options, "since"), option_text(options, "until"));
    if (!streq(limit, "all"))
        TRY(parse_number("limit", limit, 1, INT32_MAX, &filter->limit, &lab->error));
    TRY(read_names(lab, option_text(options, "export"), filter));
    return path ? read_path(lab, path, filter) : SPARK_OK;
}

spark_status gaps_find(spark_lab *lab, const struct audit_filter *filter)
{
    const char *action = filter->action;
    bool any = !action || streq(action, "gap");
    bool only_mounts = !any && is_one_of(action, MOUNT_ACTIONS);
    bool logins =
        (any || is_one_of(action, LOGIN_ACTIONS)) && !filter->has_path && !filter->names_export;

    return db_gaps_find(lab, filter->since, filter->until, filter->host,
                        buffer_text(&filter->export), filter->home_of,
                        any || is_one_of(action, FILE_ACTIONS), logins,
                        (any || only_mounts) && !filter->user, only_mounts,
                        setting_number(lab->settings, "audit.overdue_minutes"));
}
