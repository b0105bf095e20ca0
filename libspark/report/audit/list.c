/* Who allowed it, from the journal; and who did, from the collected events. */
#include "base/text.h"
#include "report/audit/audit.h"
#include "store/audit.sql.h"
#include "store/open.h"

enum {
    ANSWER_LIMIT = 250000
};

spark_status cmd_audit_log(spark_lab *lab, struct spark_request *request)
{
    AUTO(audit_filter, filter);

    TRY(filter_read(lab, request->options, &filter));
    if (filter.user && !filter.user_ids.count)
        return lab_fail(
            lab, UNKNOWN_USER,
            "there has never been a user '%.100s'; --actor finds what an administrator did",
            filter.user);
    if (filter.has_path && !filter.export.length && !filter.home_of)
        return lab_fail(lab, NOT_APPLICABLE, "%.200s/ is in no export and in no home",
                        buffer_text(&filter.path));
    return db_journal_list(
        lab, filter.since, filter.until, filter.action, option_text(request->options, "subject"),
        option_text(request->options, "actor"), filter.user, filter.home_of, filter.host,
        buffer_text(&filter.export), filter.limit, &request->answer);
}

spark_status cmd_audit_show(spark_lab *lab, struct spark_request *request)
{
    const char *entry = request->operands[0];
    json_auto_t *found = NULL;
    int64_t seq;

    TRY(parse_number("entry", entry, 1, INT64_MAX, &seq, &lab->error));
    TRY(db_journal_show(lab, seq, &found));
    if (!json_array_size(found))
        return lab_fail(lab, UNKNOWN_RECORD,
                        "the journal has no entry %s; `sparklab audit log` shows them", entry);
    return json_give(json_array_get(found, 0), &request->answer, &lab->error);
}

static spark_status find_events(spark_lab *lab, const struct audit_filter *filter, integers *ids)
{
    bool is_limited = filter->limit && filter->limit <= ANSWER_LIMIT;
    size_t shown = is_limited ? (size_t)filter->limit : ANSWER_LIMIT;

    TRY(events_search(lab, filter, shown + 1, ids));
    if (filter->user && !filter->user_ids.count && !ids->count &&
        filter->user[strspn(filter->user, "0123456789")])
        lab_warn(lab, "there has never been a user '%.100s', and no event has that name",
                 filter->user);
    if (ids->count <= shown)
        return SPARK_OK;
    if (!is_limited)
        return lab_fail(
            lab, TOO_LARGE,
            "more than %d events match: add a filter, give --limit, or use the SQL view audit_events",
            ANSWER_LIMIT);
    ids->count = shown;
    lab_warn(lab, "these are the last %zu events, and there are more; see --limit and --until",
             shown);
    return SPARK_OK;
}

spark_status cmd_audit_access(spark_lab *lab, struct spark_request *request)
{
    AUTO(audit_filter, filter);
    AUTO_INTEGERS(ids);
    AUTO_BUFFER(list);

    TRY(events_attach(lab, false));
    TRY(events_snapshot(lab));
    TRY(filter_read(lab, request->options, &filter));
    if (filter.action)
        TRY(check_choice("action", filter.action, EVENT_ACTIONS "|gap", &lab->error));
    TRY(gaps_find(lab, &filter));
    if (!streq(filter.action, "gap"))
        TRY(find_events(lab, &filter, &ids));
    buffer_add_char(&list, '[');
    EACH (id, &ids) {
        buffer_add_number(&list, *id);
        buffer_add_char(&list, ',');
    }
    buffer_add(&list, "null]");
    TRY(buffer_check(&list, &lab->error));
    return db_events_and_gaps(lab, buffer_text(&list), &request->answer);
}
