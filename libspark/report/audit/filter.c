#include "report/audit/filter.h"

#include "base/date.h"
#include "base/options.h"
#include "base/text.h"

void filter_free(struct filter *filter)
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

spark_status find_login_holders(spark_lab *lab, const char *login, integers *ids)
{
    TRY(db_integers(lab, ids, "SELECT id FROM users WHERE login = lower(?)", login));
    if (ids->count)
        return SPARK_OK;
    return db_integers(lab, ids,
                       "SELECT DISTINCT user_id FROM former_logins WHERE login = lower(?)", login);
}

static spark_status read_user(spark_lab *lab, struct filter *filter)
{
    AUTO_BUFFER(others);

    TRY(find_login_holders(lab, filter->user, &filter->user_ids));
    TRY(db_text(lab, &others,
                "SELECT DISTINCT u.login FROM former_logins f JOIN users u ON id = user_id"
                " WHERE f.login = lower(?1) AND u.login != f.login"
                " AND EXISTS (SELECT 1 FROM users WHERE login = f.login)",
                filter->user));
    if (others.length)
        lab_warn(lab, "the login %s once belonged to who is now %s; ask for them by that name",
                 filter->user, buffer_text(&others));
    return SPARK_OK;
}

static spark_status read_host(spark_lab *lab, struct filter *filter)
{
    AUTO_BUFFER(kind);

    TRY(db_text(lab, &kind, "SELECT min(kind) FROM hosts WHERE name = ?", filter->host));
    if (!kind.length)
        return lab_fail(lab, SPARK_INVALID,
                        "there has never been a node '%.100s'; `sparklab node list` shows them",
                        filter->host);
    filter->host_is_server = streq(buffer_text(&kind), "server");
    return SPARK_OK;
}

static spark_status find_export_name(spark_lab *lab, const char *name, struct buffer *found)
{
    TRY(db_text(lab, found, "SELECT max(name) FROM export_names WHERE name = ?", name));
    if (!found->length)
        return lab_fail(
            lab, SPARK_INVALID,
            "there has never been an export '%.100s'; `sparklab export list` shows them", name);
    return SPARK_OK;
}

static spark_status normalise(spark_lab *lab, const char *typed, struct buffer *path)
{
    AUTO_STRINGS(names);

    TRY(strings_split(&names, typed, "/", &lab->error));
    if (*typed != '/' || strings_contain(&names, ".."))
        return lab_fail(
            lab, SPARK_INVALID,
            "bad path '%.200s': give an absolute one without '..', as a node or the server has it",
            typed);
    EACH (name, &names)
        if (!streq(*name, "."))
            buffer_printf(path, "/%s", *name);
    return buffer_check(path, &lab->error);
}

/* Each export and home: its folder on the server and on a node. ?1 is a path, ?2 the prefix. */
#define PLACE_OF_PATH                                                                                    \
    "SELECT name, user_id, ifnull(folder, top) || substr(?1, length(top) + 1), length(?1) > length(top)" \
    " FROM (SELECT name, 0 AS user_id, path AS folder, removed_at AS ended,"                             \
    "  iif(column1, path, ?2 || '/share/' || name) AS top FROM exports, (VALUES (0), (1))"               \
    " UNION ALL SELECT NULL, u.id, homes || '/' || u.login, l.valid_to,"                                 \
    "  iif(column1, homes, ?2 || '/home') || '/' || l.login"                                             \
    "  FROM (SELECT id, login, NULL AS valid_to FROM users WHERE instr(?1, login)"                       \
    "  UNION ALL SELECT user_id, login, valid_to FROM former_logins) l"                                  \
    "  JOIN users u ON u.id = l.id LEFT JOIN servers s ON s.id = u.server_id, (VALUES (0), (1)))"        \
    " WHERE instr(?1 || '/', top || '/') = 1 ORDER BY length(top) DESC, ended DESC NULLS FIRST LIMIT 1"

static spark_status read_path(spark_lab *lab, const char *typed, struct filter *filter)
{
    AUTO_BUFFER(path);
    AUTO(rows, rows);

    TRY(normalise(lab, typed, &path));
    filter->has_path = true;
    buffer_add_buffer(&filter->path, &path);
    TRY(db_query(lab, &rows, PLACE_OF_PATH, buffer_text(&path), lab_setting(lab, "lab.prefix")));
    while (rows_next(&rows)) {
        if (rows_text(&rows, 0) && !filter->names_export)
            buffer_add(&filter->export, rows_text(&rows, 0));
        filter->home_of = rows_integer(&rows, 1);
        buffer_truncate(&filter->path, 0);
        buffer_add(&filter->path, rows_text(&rows, 2));
        filter->is_deep = rows_integer(&rows, 3);
    }
    TRY(rows.status);
    TRY(buffer_check(&filter->export, &lab->error));
    return buffer_check(&filter->path, &lab->error);
}

spark_status filter_read(spark_lab *lab, const spark_option *options, struct filter *filter)
{
    const char *limit = option_or(options, "limit", "all");

    filter->until = INT64_MAX;
    filter->action = option_text(options, "action");
    filter->user = option_text(options, "user");
    filter->host = option_text(options, "node");
    filter->names_export = option_text(options, "export");
    TRY(option_time(lab, options, "since", false, &filter->since));
    TRY(option_time(lab, options, "until", true, &filter->until));
    if (filter->since > filter->until)
        return lab_fail(lab, SPARK_INVALID, "--since %s is later than --until %s",
                        option_text(options, "since"), option_text(options, "until"));
    if (!streq(limit, "all"))
        TRY(parse_number("limit", limit, 1, INT32_MAX, &filter->limit, &lab->error));
    if (filter->user)
        TRY(read_user(lab, filter));
    if (filter->host)
        TRY(read_host(lab, filter));
    if (filter->names_export)
        TRY(find_export_name(lab, option_text(options, "export"), &filter->export));
    return option_text(options, "path") ? read_path(lab, option_text(options, "path"), filter)
                                        : SPARK_OK;
}
