/* Turns what a host has logged into events. A host can say anything. */
#include <inttypes.h>

#include "base/date.h"
#include "base/names.h"
#include "base/text.h"
#include "jobs/audit/collect.h"

#define LATEST_TIME INT64_C(253402300799000) /* the end of the year 9999 */

enum {
    CLOCK_SLACK_MS = 60 * 60 * 1000,
};

struct reader {
    spark_lab *lab;
    const struct past_names *names;
    struct host_progress *progress;
    const struct host *host;
    const struct page *page;
    struct event_writer *writer;
    /* Of the present log. */
    enum log_number log;
    const char *source;
    int64_t unreadable;
};

static void reader_free(struct reader *reader)
{
    event_writer_free(reader->writer);
}

static bool read_number(const char *text, int64_t minimum, int64_t maximum, int64_t *number)
{
    struct error ignored;

    return text && parse_number("field", text, minimum, maximum, number, &ignored) == SPARK_OK;
}

static void name_places(const struct reader *reader, struct event *event)
{
    const struct past_names *names = reader->names;

    if (event->client && after_prefix(event->client, "::ffff:"))
        event->client += strlen("::ffff:");
    event->node = span_at(&names->by_address, event->client, event->time)->name;
    if (reader->log == GANESHA_LOG) {
        const char *folder = span_at(&names->by_label, event->path, event->time)->name;
        event->path = folder ? folder : event->path;
    }
    if (event->path)
        event->export = export_at(&names->by_folder, reader->host->id, event->path, event->time);
}

/* Fills in the people and places. False if this source cannot know of such a thing. */
static bool interpret(const struct reader *reader, const char *who, struct event *event)
{
    char login[LOGIN_SIZE] = "";

    if (streq(event->action, "gap")) {
        event->client = event->path = NULL;
        return read_number(who, event->time, LATEST_TIME, &event->until);
    }
    if (reader->log == SPOOL_LOG) {
        event->login = span_at(&reader->names->by_uid, who, event->time)->name;
        name_places(reader, event);
        return is_one_of(event->action, FILE_ACTIONS) &&
               read_number(who, 0, UINT32_MAX, &event->uid);
    }
    if (reader->host->is_server && is_one_of(event->action, MOUNT_ACTIONS)) {
        name_places(reader, event);
        return true;
    }
    /* SSSD can take a login in any case and with its domain, and sshd logs it as it was typed. */
    if (who && strcspn(who, "@") < sizeof(login))
        memcpy(login, who, strcspn(who, "@"));
    event->login = who;
    event->uid = span_at(&reader->names->by_login, text_lower(login), event->time)->number;
    return is_one_of(event->action, LOGIN_ACTIONS) && !event->path;
}

static spark_status take_event(const struct logged *logged, void *data)
{
    struct reader *reader = data;
    int64_t asked = reader->page->asked;
    char date[DATE_TEXT_SIZE];
    struct event event = {.time = logged->time,
                          .source = reader->source,
                          .host = reader->host->name,
                          .action = logged->action,
                          .node = reader->host->is_server ? NULL : reader->host->name,
                          .uid = NO_UID,
                          .client = logged->client,
                          .path = logged->path,
                          .detail = logged->detail};

    if (event.time < 1 || event.time > LATEST_TIME || !event.action ||
        !interpret(reader, logged->who, &event)) {
        reader->unreadable++;
        return SPARK_OK;
    }
    /* An event in the future would head every answer, and never be pruned. */
    if (event.time > asked + CLOCK_SLACK_MS) {
        event.detail =
            plan_text(reader->page->plan, "the host dated it %s%s%s", date_format(event.time, date),
                      event.detail ? "; " : "", event.detail ? event.detail : "");
        event.time = asked;
    }
    if (event.until > asked + CLOCK_SLACK_MS)
        event.until = event.time > asked ? event.time : asked;
    *(event.until ? &reader->progress->gaps : &reader->progress->events) += 1;
    return events_append(reader->writer, &event);
}

static spark_status store_log(struct reader *reader, struct page *page, struct log *log)
{
    struct host_progress *progress = reader->progress;
    struct plan *plan = page->plan;

    if (log->is_fetched) {
        /* It starts with the kind of host, so root on a node cannot speak for a server. */
        reader->source =
            plan_text(plan, "%s-%s", reader->host->is_server ? "server" : "node", log->kind->name);
        reader->unreadable = 0;
        TRY(log_read(page, log, take_event, reader));
    }
    if (log->is_fetched && reader->unreadable) {
        struct logged gap =
            logged_gap(plan, log->covered, page->asked,
                       plan_text(plan, "%" PRId64 " of the host's lines could not be read",
                                 reader->unreadable));
        TRY(take_event(&gap, reader));
    }
    TRY(plan->status);
    if (log->error)
        buffer_add_item(&progress->error, "; ", log->error);
    else
        progress->has_more |= log->has_more;

    const char *trouble = log->error || !log->has_more ? log->error : "there is more to collect";
    return db_cursor_move(reader->lab, reader->host->id, log_names[reader->log], log->next_position,
                          trouble ? 0 : page->asked, trouble);
}

spark_status page_store(spark_lab *lab, const struct past_names *names, struct page *page,
                        const char *problem, struct host_progress *progress)
{
    CLEANUP(reader_free)
    struct reader reader = {lab, names, progress, progress->host, .page = page};

    TRY(events_begin(lab, &reader.writer));
    for (reader.log = 0; reader.log < LOG_COUNT; reader.log++) {
        struct log *log = &page->logs[reader.log];
        if (!log->is_fetched && !log->error)
            log->error = *problem ? problem : "its answer was incomplete";
        if (!log->is_absent)
            TRY(store_log(&reader, page, log));
    }
    return events_finish(reader.writer);
}
