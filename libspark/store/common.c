#include "store/common.h"

#include "base/date.h"
#include "base/names.h"

spark_status option_until(spark_lab *lab, const spark_option *options, int64_t *ends_at)
{
    const char *text = option_text(options, "until");

    *ends_at = text ? 0 : KEEP_END;
    if (!text || streq(text, "never"))
        return SPARK_OK;
    TRY(date_parse(text, DAY_END, lab_setting(lab, "lab.timezone"), lab->now, ends_at,
                   &lab->error));
    if (*ends_at <= lab->now)
        return lab_fail(lab, SPARK_INVALID, "bad date '%s': it has passed", text);
    return SPARK_OK;
}

spark_status option_pools(spark_lab *lab, const spark_option *options, integers *ids)
{
    AUTO_STRINGS(names);

    TRY(option_values(options, "pool", ",", &names, &lab->error));
    return pools_ensure(lab, &names, ids);
}

spark_status option_set_text(spark_lab *lab, const struct record *record,
                             const spark_option *options, const char *name)
{
    const char *text = option_text(options, name);

    if (!text)
        return SPARK_OK;
    TRY(check_text(name, text, &lab->error));
    return record_set(lab, record, name, text);
}

spark_status record_set_security(spark_lab *lab, const struct record *record, const char *security)
{
    AUTO_BUFFER(keep);

    buffer_printf(&keep,
                  "INSERT OR IGNORE INTO former_security SELECT ?1, id, security, now() FROM %s"
                  " WHERE id = ?2 AND security IS NOT ?3",
                  record->table);
    TRY(buffer_check(&keep, &lab->error));
    TRY(db_run(lab, buffer_text(&keep), record->table, record->id, security));
    return record_set(lab, record, "security", security);
}

spark_status refuse_both(spark_lab *lab, const spark_option *options, const char *one,
                         const char *other)
{
    if (option_flag(options, one) && option_flag(options, other))
        return lab_fail(lab, SPARK_INVALID, "give only one of --%s and --%s", one, other);
    return SPARK_OK;
}

spark_status require_options(spark_lab *lab, const spark_option *options)
{
    if (!options || !options->name)
        return lab_fail(lab, SPARK_INVALID, "nothing to set: give at least one option");
    return SPARK_OK;
}

spark_status fail_if_statement(spark_lab *lab, spark_status status,
                               const struct sql_value *statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows))
        if (rows_text(&rows, 0))
            return lab_fail(lab, status, "%s", rows_text(&rows, 0));
    return rows.status;
}

spark_status warn_if_shut_out(spark_lab *lab, int64_t user_id)
{
    AUTO_BUFFER(warning);

    TRY(db_text(lab, &warning,
                "SELECT format('%s is %s, and has no access until `sparklab user %s %s`', login,"
                " state, CASE state WHEN 'suspended' THEN 'resume' WHEN 'archived' THEN 'restore'"
                " ELSE 'add' END, login) FROM current_users WHERE id = ? AND state != 'active'"
                " AND NOT disabled",
                user_id));
    if (warning.length)
        lab_warn(lab, "%s", buffer_text(&warning));
    return SPARK_OK;
}

spark_status refuse_if_gone(spark_lab *lab, int64_t user_id)
{
    return fail_if(lab, SPARK_INVALID,
                   "SELECT login || ' is removed; `sparklab user add` brings them back'"
                   " FROM users u WHERE id = ? AND NOT " USER_BELONGS,
                   user_id);
}

spark_status warn_if_course_is_over(spark_lab *lab, int64_t group_id)
{
    AUTO_BUFFER(warning);

    TRY(db_text(lab, &warning,
                "SELECT format('%s ended at %s, and gives no access', " GROUP_NAME
                ", time_text(ends_at)) FROM group_periods"
                " WHERE group_id = ? AND ends_at <= now() AND " OPEN,
                group_id));
    if (warning.length)
        lab_warn(lab, "%s", buffer_text(&warning));
    return SPARK_OK;
}

// clang-format off
static const char sooner_ends[] =
    "SELECT '--until would not hold: ' || text FROM ("
    "SELECT ends_at AS last, format('%s ends with its term at %s; give a sooner date or none, or for"
    " more time use a group that is no course', " GROUP_NAME ", time_text(ends_at)) AS text"
    " FROM group_periods WHERE group_id = ?3 AND " OPEN
    " UNION ALL SELECT last, format('the access of %s ends at %s; give a sooner date or none, or first"
    " keep them longer with `sparklab user add %s --until DATE`', login, time_text(last), login) FROM"
    " (SELECT login, " USER_END " AS last FROM users u WHERE id = ?2"
    " UNION ALL SELECT login, " LAST_MEMBERSHIP_END " FROM users u WHERE id = ?2 AND NOT by_hand))"
    " WHERE last < ?1 ORDER BY last";
// clang-format on

spark_status check_until(spark_lab *lab, int64_t ends_at, int64_t user_id, int64_t group_id)
{
    return ends_at > 0 ? fail_if(lab, SPARK_INVALID, sooner_ends, ends_at, user_id, group_id)
                       : SPARK_OK;
}

spark_status find_removed_host(spark_lab *lab, const char *kind, const char *name, integers *ids)
{
    return db_integers(
        lab, ids,
        "SELECT id FROM hosts WHERE id = (SELECT max(id) FROM hosts WHERE kind = ? AND name = ?)"
        " AND removed_at IS NOT NULL",
        kind, name);
}

spark_status clean_host_at_commit(spark_lab *lab, int64_t id)
{
    /* The machine may be back in the lab under another name. */
    return db_integers(
        lab, &lab->effects.hosts_to_clean,
        "SELECT id FROM hosts h WHERE id = ? AND enrolled_at AND cleaned_at IS NULL AND NOT EXISTS"
        " (SELECT 1 FROM hosts WHERE kind = h.kind AND machine = h.machine AND removed_at IS NULL)",
        id);
}
