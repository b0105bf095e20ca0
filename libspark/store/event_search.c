/* Looks through the blocks of events with the best index, and keeps the latest matches. */
#include "base/text.h"
#include "store/audit.sql.h"
#include "store/events.h"
#include "store/events.sql.h"
#include "store/sql.h"

enum {
    FEW_EVENTS = 64,
    DENSE_MATCHES = 256,
};

struct match {
    int64_t time, id;
};

struct search {
    spark_lab *lab;
    const struct audit_filter *filter;
    struct buffer query;
    struct buffer query_by_time; /* only where the best index is not in order of time */
    struct export_past_row export;
    const char *path;          /* the filter's, or its export's folder, or NULL */
    struct uid_span_rows uids; /* besides them, the filter's user is looked for as a bare name */
    size_t wanted;
    int64_t floor; /* nothing earlier can be among them */
    bool is_dense; /* some block had many matches, so the best index rules out little */
    VECTOR(struct match) matches;
};

static void search_free(struct search *search)
{
    buffer_free(&search->query);
    buffer_free(&search->query_by_time);
    export_past_row_free(&search->export);
    uid_span_rows_free(&search->uids);
    free(search->matches.items);
}

static const char *best_index(const struct search *search)
{
    const struct audit_filter *filter = search->filter;

    if (filter->user && !filter->is_deep)
        return "person";
    if (!is_blank(search->path))
        return "path";
    return filter->action || (filter->host && !filter->host_is_server) ? "action" : "time";
}

static spark_status write_query(struct search *search, const char *index, struct buffer *query)
{
    const struct audit_filter *filter = search->filter;
    AUTO_STRINGS(actions);

    buffer_printf(query, "SELECT time, id FROM events INDEXED BY events_by_%s", index);
    buffer_add(query, " WHERE id >> 15 = ?1 AND time >= ?2 AND time < ?3");
    if (filter->user)
        buffer_add(query, " AND ifnull(uid, login) = ?4");
    if (search->path) {
        /* "0" is the character after "/". */
        buffer_add(query, " AND path >= ?5 AND path < ?5 || '0'");
        buffer_add(query, " AND (path = ?5 OR path > ?5 || '/')");
    } else if (!filter->user && !filter->action) {
        /* All but sparklab's own logins. As a list, it lets the index of actions find a node. */
        TRY(strings_split(&actions, EVENT_ACTIONS, "|", &search->lab->error));
        EACH (action, &actions)
            if (!streq(*action, "manage"))
                buffer_printf(query, "%s'%s'", action > actions.items ? ", " : " AND action IN (",
                              *action);
        buffer_add_char(query, ')');
    }
    if (filter->host)
        buffer_printf(query, " AND %s = ?6 COLLATE NOCASE",
                      filter->host_is_server ? "host" : "node");
    if (filter->action)
        buffer_add(query, " AND action = ?7");
    if (filter->names_export)
        buffer_add(query, " AND export IN (SELECT value FROM json_each(?8))");
    buffer_add(query, " ORDER BY time DESC, id DESC LIMIT ?9");
    return buffer_check(query, &search->lab->error);
}

static spark_status prepare(struct search *search)
{
    const struct audit_filter *filter = search->filter;
    struct error ignored;
    int64_t uid;

    if (filter->names_export)
        TRY(db_export_past(search->lab, buffer_text(&filter->export), &search->export));
    search->path = filter->has_path ? buffer_text(&filter->path) : search->export.only_path;
    EACH (id, &filter->user_ids)
        TRY(db_user_uid_spans(search->lab, *id, &search->uids));
    if (filter->user && !search->uids.count &&
        parse_number("uid", filter->user, 0, UINT32_MAX, &uid, &ignored) == SPARK_OK)
        TRY(vector_add(&search->uids, &search->lab->error,
                       (struct uid_span_row){.uid = uid, .until = INT64_MAX}));
    if (is_one_of(best_index(search), "path|action"))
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

static spark_status search_block(struct search *search, const char *query, int64_t block,
                                 struct sql_value person, int64_t since, int64_t until)
{
    const struct audit_filter *filter = search->filter;
    const struct sql_value statement[] = {
        SQL_4(query, block, since > search->floor ? since : search->floor,
              until < filter->until ? until : filter->until),
        person,
        SQL_5(search->path, filter->host, filter->action, search->export.names,
              (int64_t)search->wanted),
        {.type = SQL_END},
    };
    size_t before = search->matches.count;
    AUTO(rows, rows);

    TRY(sql_query(search->lab, &rows, statement));
    while (rows_next(&rows))
        TRY(vector_add(&search->matches, &search->lab->error,
                       (struct match){rows_integer(&rows, 0), rows_integer(&rows, 1)}));
    search->is_dense |= search->matches.count - before > DENSE_MATCHES;
    if (search->matches.count > before && search->matches.count >= search->wanted) {
        qsort(search->matches.items, search->matches.count, sizeof(struct match), latest_first);
        search->matches.count = search->wanted;
        search->floor = search->matches.items[search->wanted - 1].time;
    }
    return rows.status;
}

spark_status events_search(spark_lab *lab, const struct audit_filter *filter, size_t wanted,
                           integers *ids)
{
    CLEANUP(search_free)
    struct search search = {lab, filter, .wanted = wanted, .floor = filter->since};
    AUTO(block_rows, blocks);

    /* Few pages are read twice, and fresh memory for each costs more than reading it. */
    TRY(sql_script(lab, "PRAGMA trail.cache_size = 64"));
    TRY(prepare(&search));
    TRY(db_blocks_before(lab, filter->until, &blocks));
    EACH (block, &blocks) {
        int64_t count = FEW_EVENTS;
        if (block->latest < search.floor)
            continue;
        /* One late event keeps an old block in the search, and must not cost a scan of it. */
        if (search.is_dense && search.query_by_time.length)
            TRY(db_block_count(lab, block->id, search.floor, filter->until, FEW_EVENTS, &count));
        const char *query = count < FEW_EVENTS ? search.query_by_time.data : search.query.data;
        EACH (span, &search.uids)
            TRY(search_block(&search, query, block->id, SQL_1(span->uid), span->since,
                             span->until));
        TRY(search_block(&search, query, block->id, SQL_1(filter->user), 0, INT64_MAX));
    }
    EACH (match, &search.matches)
        TRY(integers_add(ids, match->id, &lab->error));
    return SPARK_OK;
}
