/* Who allowed it: the journal. */
#include "base/date.h"
#include "base/options.h"
#include "base/text.h"
#include "report/audit/filter.h"
#include "report/commands.h"
#include "store/change.h"

// clang-format off
/* An entry's detail says "old -> new", or names what was taken away, or else what was given. */
#define ARROW "instr(detail, ' -> ')"
#define TAKES_AWAY                                                                                 \
    "(action GLOB '*.remove-*' OR action GLOB '*.expire*' OR action IN ('export.revoke', 'node.release'))"
#define LOGIN_THEN                                                                                 \
    "ifnull((SELECT f.login FROM former_logins f WHERE f.user_id = x.user_id AND f.valid_to > time" \
    " ORDER BY f.valid_to), " USER_LOGIN ")"
#define GRANTEE_THEN "ifnull('group ' || " GROUP_NAME ", 'user ' || " LOGIN_THEN ")"
/* A fact that gives way to another is closed in the same transaction. */
#define REPLACED_FACT                                                                              \
    "CASE action WHEN 'export.grant' THEN (SELECT mode || ' to ' || " GRANTEE_THEN " || " UNTIL_TEXT    \
    "  FROM grants x WHERE valid_to = time AND " EXPORT_NAME " = subject"                            \
    "  AND instr(detail || ' ', ' ' || " GRANTEE_THEN " || ' '))"                                       \
    " WHEN 'node.assign' THEN (SELECT 'to ' || " LOGIN_THEN " || iif(sudo, ' with sudo', '') || " UNTIL_TEXT \
    "  FROM assignments x WHERE valid_to = time AND node_id IN (SELECT id FROM hosts WHERE kind = 'node' AND name = subject)" \
    "  AND instr(detail || ' ', 'to ' || " LOGIN_THEN " || ' ') = 1)"                              \
    " WHEN 'group.add-member' THEN (SELECT 'to ' || " GROUP_NAME " || iif(role = 'staff', ' as staff', '') || " UNTIL_TEXT \
    "  FROM memberships WHERE user_id IN (SELECT id FROM users WHERE login = subject" \
    "  UNION SELECT f.user_id FROM former_logins f WHERE f.login = subject) AND valid_to = time" \
    "  AND instr(detail, 'to ' || " GROUP_NAME " || ' ') = 1) END"
#define LABEL_END "iif(instr(detail, ': ') BETWEEN 1 AND " ARROW ", instr(detail, ': ') + 2, 1)"
#define ENTRY_FIELDS                                                                               \
    "seq, time AS \"time@\", actor, action, subject, detail,"                                      \
    " CASE WHEN action = 'user.rename' THEN substr(detail, length('was ') + 1)"                    \
    " WHEN " ARROW " THEN substr(detail, " LABEL_END ", " ARROW " - " LABEL_END ")"           \
    " WHEN " TAKES_AWAY " THEN detail ELSE " REPLACED_FACT " END AS before,"                       \
    " CASE WHEN action = 'user.rename' THEN subject WHEN " ARROW " THEN substr(detail, " ARROW " + 4)" \
    " WHEN NOT " TAKES_AWAY " THEN nullif(detail, '') END AS after, reason"

/* Under any login that the person had at the time. ?7 is a JSON array of users' ids. */
#define ABOUT_USERS                                                                                \
    "EXISTS (SELECT 1 FROM logins l WHERE time BETWEEN l.valid_from AND ifnull(l.valid_to, time)"  \
    " AND iif(action GLOB 'user.*' OR action GLOB '*-member' OR action GLOB 'quota.*', subject = l.login," \
    " instr(' ' || detail || ' ', iif(action GLOB 'export.*', ' user ', ' ') || l.login || ' ')"   \
    " AND (action GLOB 'export.*' OR action GLOB 'node.*')))"
// clang-format on

/* The entries about a home are those about its user. */
static spark_status list_users(spark_lab *lab, const struct filter *filter, struct buffer *list)
{
    AUTO_BUFFER(ids);

    if (filter->user && !filter->user_ids.count)
        return lab_fail(
            lab, SPARK_INVALID,
            "there has never been a user '%.100s'; --actor finds what an administrator did",
            filter->user);
    if (filter->has_path && !filter->export.length && !filter->home_of)
        return lab_fail(lab, SPARK_INVALID, "%.200s/ is in no export and in no home",
                        buffer_text(&filter->path));
    EACH (id, &filter->user_ids)
        if (!filter->home_of || *id == filter->home_of)
            buffer_printf(&ids, "%s%lld", ids.length ? "," : "", (long long)*id);
    if (filter->home_of && !filter->user)
        buffer_add_number(&ids, filter->home_of);
    if (filter->user || filter->home_of)
        buffer_printf(list, "[%s]", buffer_text(&ids));
    TRY(buffer_check(&ids, &lab->error));
    return buffer_check(list, &lab->error);
}

spark_status cmd_audit_log(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    AUTO_FILTER(filter);
    AUTO_BUFFER(users);

    TRY(filter_read(lab, options, &filter));
    TRY(list_users(lab, &filter, &users));

    /* An action is "noun.verb", and the noun alone finds all of its verbs. */
    const struct sql_value statement[] = {
        SQL_1("WITH logins AS MATERIALIZED (SELECT * FROM login_spans"
              " WHERE user_id IN (SELECT value FROM json_each(?7)))"
              " SELECT " ENTRY_FIELDS " FROM (SELECT * FROM journal WHERE time >= ?1 AND time < ?2"
              " AND (?3 IS NULL OR instr(action || '.', ?3 || '.') = 1)"
              " AND subject = coalesce(?4, subject) COLLATE NOCASE AND actor = coalesce(?5, actor)"
              " AND (?7 IS NULL OR " ABOUT_USERS ")"
              " AND (?8 IS NULL OR subject = ?8 COLLATE NOCASE"
              "  AND (action GLOB 'node.*' OR action GLOB '*-node' OR action GLOB 'server.*'))"
              " AND (?9 = '' OR subject = ?9 COLLATE NOCASE"
              "  AND (action GLOB 'export.*' OR action GLOB 'quota.*'))"
              " ORDER BY seq DESC LIMIT ?6) ORDER BY seq"),
        SQL_5(filter.since, filter.until, filter.action, option_text(options, "subject"),
              option_text(options, "actor")),
        SQL_4(filter.limit ? filter.limit : -1, users.length ? buffer_text(&users) : NULL,
              filter.host, buffer_text(&filter.export)),
        {.type = SQL_END},
    };
    return sql_list(lab, &request->answer, statement);
}

// clang-format off
/* A watched row with names in place of ids, and dates in place of numbers. */
#define READABLE_ROW                                                                               \
    "(SELECT json_group_object(replace(key, '_id', ''), coalesce(CASE"                             \
    " WHEN key = 'user_id' THEN (SELECT login FROM users WHERE id = value)"                        \
    " WHEN key = 'group_id' THEN (SELECT name FROM groups WHERE id = value)"                       \
    " WHEN key = 'export_id' THEN (SELECT name FROM exports WHERE id = value)"                     \
    " WHEN key = 'pool_id' THEN (SELECT name FROM pools WHERE id = value)"                         \
    " WHEN key IN ('node_id', 'server_id') THEN (SELECT name FROM hosts WHERE id = value)"         \
    " WHEN key GLOB '*_at' OR key GLOB 'valid_*' THEN time_text(value) END, value))"               \
    " FROM json_each(image))"
#define CHANGED_ROWS(condition)                                                                    \
    "(SELECT json_group_array(json_patch(json_object('table', source), " READABLE_ROW "))"         \
    " FROM journal_facts WHERE seq = (SELECT max(seq) FROM journal WHERE time = j.time) AND " condition ")"
// clang-format on

spark_status cmd_audit_show(spark_lab *lab, struct spark_request *request)
{
    const char *entry = request->operands[0];
    int64_t seq;
    int64_t exists;

    TRY(parse_number("entry", entry, 1, INT64_MAX, &seq, &lab->error));
    TRY(db_integer(lab, &exists, "SELECT 1 FROM journal WHERE seq = ?", seq));
    if (!exists)
        return lab_fail(lab, SPARK_INVALID,
                        "the journal has no entry %s; `sparklab audit log` shows them", entry);
    // clang-format off
    return db_give_object(lab, &request->answer,
        "SELECT time AS \"time@\", actor, reason, (SELECT json_group_array(json_object('seq', seq,"
        " 'action', action, 'subject', subject, 'detail', detail)) FROM journal WHERE time = j.time)"
        " AS \"entries*\", " CHANGED_ROWS("delta < 0") " AS \"before*\", " CHANGED_ROWS("delta > 0")
        " AS \"after*\" FROM journal j WHERE seq = ?", seq);
    // clang-format on
}
