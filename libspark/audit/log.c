/* The journal: who changed what, when and why. */
#include "base/date.h"
#include "base/options.h"
#include "base/text.h"
#include "store/db.h"

static spark_status option_time(spark_lab *lab, const spark_option *options, const char *name,
                                enum day_edge edge, int64_t *time)
{
    const char *text = option_text(options, name);

    return text ? date_parse(text, edge, lab_setting(lab, "lab.timezone"), lab->now, time,
                             &lab->error)
                : SPARK_OK;
}

spark_status spark_audit_log(spark_lab *lab, const spark_option *options, char **json)
{
    int64_t since = 0;
    int64_t until = INT64_MAX;
    int64_t limit = -1;

    TRY(lab_enter(lab, options, "since= until= action= subject= actor= limit="));
    TRY(option_time(lab, options, "since", DAY_START, &since));
    TRY(option_time(lab, options, "until", DAY_END, &until));
    if (option_text(options, "limit"))
        TRY(parse_number("limit", option_text(options, "limit"), 1, INT32_MAX, &limit,
                         &lab->error));
    /* An action is "noun.verb", and the noun alone finds all of its verbs. */
    return db_give_list(
        lab, json,
        "SELECT seq, time AS \"time@\", actor, action, subject, detail, reason FROM"
        " (SELECT * FROM journal WHERE time >= ?1 AND time < ?2"
        " AND (?3 IS NULL OR instr(action || '.', ?3 || '.') = 1)"
        " AND subject = coalesce(?4, subject) COLLATE NOCASE AND actor = coalesce(?5, actor)"
        " ORDER BY seq DESC LIMIT ?6) ORDER BY seq",
        since, until, option_text(options, "action"), option_text(options, "subject"),
        option_text(options, "actor"), limit);
}
