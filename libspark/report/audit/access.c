/* Who did: the collected events. It looks through the blocks, and keeps the latest matches. */
#include "base/text.h"
#include "jobs/audit/trail.h"
#include "report/audit/gaps.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/open.h"

enum {
    ANSWER_LIMIT = 250000,
    FEW_EVENTS = 64,
    DENSE_MATCHES = 256,
};

struct match {
    int64_t time;
    int64_t id;
};

struct uid_span {
    int64_t uid;
    int64_t from, to;
};

struct search {
    spark_lab *lab;
    const struct filter *filter;
    struct buffer query;
    struct buffer query_by_time;  /* only where the best index is not in order of time */
    struct buffer path;           /* the filter's, or its export's folder */
    struct buffer export_names;   /* all that the filter's export has had, in JSON */
    VECTOR(struct uid_span) uids; /* besides them, the filter's user is looked for as a bare name */
    size_t wanted;                /* one more than will be shown, to tell whether there are more */
    int64_t floor;                /* nothing earlier can be among them */
    bool is_dense; /* some block had many matches, so the best index narrows little */
    VECTOR(struct match) matches;
};

static void search_free(struct search *search)
{
    buffer_free(&search->query);
    buffer_free(&search->query_by_time);
    buffer_free(&search->path);
    buffer_free(&search->export_names);
    free(search->uids.items);
    free(search->matches.items);
}

static const char *best_index(const struct search *search)
{
    const struct filter *filter = search->filter;

    if (filter->user && !filter->is_deep)
        return "person";
    if (search->path.length)
        return "path";
    return filter->action || (filter->host && !filter->host_is_server) ? "action" : "time";
}

/* As a list, which lets the index of actions find a node. */
static void add_ordinary_actions(struct buffer *query)
{
    const char *separator = " AND action IN (";

    for (const char *at = LOGIN_ACTIONS MOUNT_ACTIONS FILE_ACTIONS; *(at += strspn(at, " "));) {
        int length = (int)strcspn(at, " ");
        if (!after_prefix(at, "manage ")) {
            buffer_printf(query, "%s'%.*s'", separator, length, at);
            separator = ", ";
        }
        at += length;
    }
    buffer_add_char(query, ')');
}

static spark_status write_query(struct search *search, const char *index, struct buffer *query)
{
    const struct filter *filter = search->filter;

    buffer_printf(query,
                  "SELECT time, id FROM events INDEXED BY events_by_%s"
                  " WHERE id >> 15 = ?1 AND time >= ?2 AND time < ?3",
                  index);
    if (filter->user)
        buffer_add(query, " AND ifnull(uid, login) = ?4");
    /* "0" is the character after "/". */
    if (filter->has_path || search->path.length)
        buffer_add(query,
                   " AND path >= ?5 AND path < ?5 || '0' AND (path = ?5 OR path > ?5 || '/')");
    else if (!filter->user && !filter->action)
        add_ordinary_actions(query);
    if (filter->host)
        buffer_add(query,
                   filter->host_is_server ? " AND host = ?6 COLLATE NOCASE" : " AND node = ?6");
    if (filter->action)
        buffer_add(query, " AND action = ?7");
    if (filter->names_export)
        buffer_add(query, " AND export IN (SELECT value FROM json_each(?8))");
    buffer_add(query, " ORDER BY time DESC, id DESC LIMIT ?9");
    return buffer_check(query, &search->lab->error);
}

static spark_status add_uids(struct search *search, const char *query, int64_t key)
{
    AUTO(rows, rows);

    TRY(db_query(search->lab, &rows, query, key, INT64_MAX));
    while (rows_next(&rows)) {
        struct uid_span *span = vector_push(&search->uids);
        if (!span)
            return fail_memory(&search->lab->error);
        *span = (struct uid_span){rows_integer(&rows, 0), rows_integer(&rows, 1),
                                  rows_integer(&rows, 2)};
    }
    return rows.status;
}

static spark_status prepare(struct search *search)
{
    const struct filter *filter = search->filter;
    spark_lab *lab = search->lab;
    struct error ignored;
    int64_t uid;

    search->floor = filter->since;
    search->wanted =
        1 + (size_t)(filter->limit && filter->limit < ANSWER_LIMIT ? filter->limit : ANSWER_LIMIT);
    buffer_add_buffer(&search->path, &filter->path);
    if (filter->names_export && !filter->has_path)
        TRY(db_text(
            lab, &search->path,
            "SELECT iif(min(path) = max(path), min(path), NULL) FROM exports WHERE id IN " EXPORTS_NAMED(
                "?"),
            buffer_text(&filter->export)));
    if (filter->names_export)
        TRY(db_text(lab, &search->export_names,
                    "SELECT json_group_array(name) FROM export_names"
                    " WHERE export_id IN " EXPORTS_NAMED("?"),
                    buffer_text(&filter->export)));
    EACH (id, &filter->user_ids)
        TRY(add_uids(
            search,
            "SELECT uid, valid_from, ifnull(valid_to, ?2) FROM uid_spans WHERE user_id = ?1", *id));
    if (filter->user && !search->uids.count &&
        parse_number("uid", filter->user, 0, UINT32_MAX, &uid, &ignored) == SPARK_OK)
        TRY(add_uids(search, "SELECT ?, 0, ?", uid));
    TRY(buffer_check(&search->path, &lab->error));
    if (streq(best_index(search), "path") || streq(best_index(search), "action"))
        TRY(write_query(search, "time", &search->query_by_time));
    return write_query(search, best_index(search), &search->query);
}

static int latest_first(const void *first, const void *second)
{
    const struct match *a = first;
    const struct match *b = second;

    return a->time != b->time ? (a->time < b->time) - (a->time > b->time)
                              : (a->id < b->id) - (a->id > b->id);
}

/* One late event keeps an old block in the search, and must not cost a scan of it. */
static spark_status choose_query(struct search *search, int64_t block, const char **query)
{
    int64_t has_many = 1;

    if (search->is_dense && search->query_by_time.length)
        TRY(db_integer(search->lab, &has_many,
                       "SELECT count(*) = ?4 FROM (SELECT 1 FROM events INDEXED BY events_by_time"
                       " WHERE id >> 15 = ?1 AND time >= ?2 AND time < ?3 LIMIT ?4)",
                       block, search->floor, search->filter->until, (int64_t)FEW_EVENTS));
    *query = buffer_text(has_many ? &search->query : &search->query_by_time);
    return SPARK_OK;
}

static spark_status search_block(struct search *search, const char *query, int64_t block,
                                 struct sql_value person, int64_t from, int64_t to)
{
    const struct filter *filter = search->filter;
    const struct sql_value statement[] = {
        SQL_4(query, block, from > search->floor ? from : search->floor,
              to < filter->until ? to : filter->until),
        person,
        SQL_5(buffer_text(&search->path), filter->host, filter->action,
              buffer_text(&search->export_names), (int64_t)search->wanted),
        {.type = SQL_END},
    };
    size_t before = search->matches.count;
    AUTO(rows, rows);

    TRY(sql_query(search->lab, &rows, statement));
    while (rows_next(&rows)) {
        struct match *match = vector_push(&search->matches);
        if (!match)
            return fail_memory(&search->lab->error);
        *match = (struct match){rows_integer(&rows, 0), rows_integer(&rows, 1)};
    }
    search->is_dense |= search->matches.count - before > DENSE_MATCHES;
    if (search->matches.count > before && search->matches.count >= search->wanted) {
        qsort(search->matches.items, search->matches.count, sizeof(struct match), latest_first);
        search->matches.count = search->wanted;
        search->floor = search->matches.items[search->wanted - 1].time;
    }
    return rows.status;
}

static spark_status search_blocks(struct search *search)
{
    const struct filter *filter = search->filter;
    AUTO(rows, blocks);

    /* Not in the order of `latest`, in which one late event would put an old block first. */
    TRY(db_query(search->lab, &blocks,
                 "SELECT id, latest FROM blocks WHERE earliest < ? ORDER BY id DESC",
                 filter->until));
    while (rows_next(&blocks)) {
        const char *query;
        if (rows_integer(&blocks, 1) < search->floor)
            continue;
        TRY(choose_query(search, rows_integer(&blocks, 0), &query));
        EACH (span, &search->uids)
            TRY(search_block(search, query, rows_integer(&blocks, 0), sql_int_value(span->uid),
                             span->from, span->to));
        TRY(search_block(search, query, rows_integer(&blocks, 0), sql_text_value(filter->user), 0,
                         INT64_MAX));
    }
    return blocks.status;
}

static spark_status check_count(struct search *search)
{
    const struct filter *filter = search->filter;
    spark_lab *lab = search->lab;

    if (filter->user && !search->uids.count && !search->matches.count)
        lab_warn(lab, "there has never been a user '%.100s', and no event has that name",
                 filter->user);
    if (search->matches.count < search->wanted)
        return SPARK_OK;
    if (!filter->limit || filter->limit > ANSWER_LIMIT)
        return lab_fail(
            lab, SPARK_INVALID,
            "more than %d events match: narrow the question, give --limit, or use the SQL view audit_events",
            ANSWER_LIMIT);
    search->matches.count--;
    lab_warn(lab, "these are the last %zu events, and there are more; see --limit and --until",
             search->matches.count);
    return SPARK_OK;
}

static spark_status answer(spark_lab *lab, const spark_option *options, char **json)
{
    AUTO_FILTER(filter);
    AUTO_BUFFER(ids);
    CLEANUP(search_free) struct search search = {.lab = lab, .filter = &filter};

    /* Few pages are read twice, and fresh memory for each costs more than reading it. */
    TRY(sql_script(lab, "PRAGMA trail.cache_size = 64"));
    TRY(trail_snapshot(lab));
    TRY(filter_read(lab, options, &filter));
    if (filter.action &&
        !action_is_among(filter.action, LOGIN_ACTIONS MOUNT_ACTIONS FILE_ACTIONS "gap "))
        return lab_fail(lab, SPARK_INVALID, "bad action '%.100s': give one of%s%s%sor gap",
                        filter.action, LOGIN_ACTIONS, &MOUNT_ACTIONS[1], &FILE_ACTIONS[1]);
    TRY(gaps_find(lab, &filter));
    if (!streq(filter.action, "gap")) {
        TRY(prepare(&search));
        TRY(search_blocks(&search));
        TRY(check_count(&search));
    }
    buffer_add_char(&ids, '[');
    EACH (match, &search.matches) {
        buffer_add_number(&ids, match->id);
        buffer_add_char(&ids, ',');
    }
    buffer_add(&ids, "null]");
    TRY(buffer_check(&ids, &lab->error));
    return db_give_list(
        lab, json,
        "SELECT time AS \"time@\", source, login, uid, node, action, path, export, client, host,"
        " detail, until AS \"until@\", id FROM (SELECT time, source, login, uid, node, action, path,"
        " export, client, host, detail, until, id FROM events WHERE id IN (SELECT value FROM json_each(?))"
        " UNION ALL SELECT time, source, NULL, NULL, node, 'gap', NULL, export, NULL, host, detail,"
        " until, id FROM gaps) ORDER BY time, id",
        buffer_text(&ids));
}

spark_status cmd_audit_access(spark_lab *lab, struct spark_request *request)
{
    TRY(events_attach(lab, false));
    return events_detach(lab, answer(lab, request->options, &request->answer));
}
