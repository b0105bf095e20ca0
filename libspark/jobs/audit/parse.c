/*
 * Turns a page that templates/audit/fetch.pl printed into events. A host can say anything. The page
 * has a section for each log, in which fields are %-encoded and "-" is none:
 *
 *     @log NAME SOURCE
 *     TIME ACTION WHO CLIENT PATH DETAIL     for a gap, WHO is the time at which it ends
 *     @end POSITION STATE ERROR              STATE is done, more or stuck
 */
#include <inttypes.h>

#include "base/date.h"
#include "base/names.h"
#include "base/text.h"
#include "jobs/audit/collect.h"

#define LATEST_TIME INT64_C(253402300799000) /* the end of the year 9999 */
#define INCOMPLETE "its answer was incomplete"

enum {
    FIELD_COUNT = 6,
    FIELD_LIMIT = 16384,
    CLOCK_SLACK_MS = 60 * 60 * 1000,
};

/* A source starts with the kind of its host, so root on a node cannot speak for a server. */
static const struct source {
    const char *log;
    const char *name;
} sources[] = {
    {"log", "node-journal"},  {"log", "node-syslog"},    {"log", "server-journal"},
    {"log", "server-syslog"}, {"trace", "server-trace"}, {"ganesha", "server-ganesha"},
};

struct reader {
    spark_lab *lab;
    const struct past_names *names;
    const struct host *host;
    int64_t asked;
    struct event_writer *writer;
    strings details;             /* those that are not in the page */
    const struct source *source; /* NULL outside a section */
    int64_t events, gaps, unreadable;
    bool has_section;
};

static void reader_free(struct reader *reader)
{
    event_writer_free(reader->writer);
    strings_free(&reader->details);
}

static bool decode(char *field)
{
    char *out = strchrnul(field, '%');

    for (const char *in = out; *in; in++) {
        if (*in != '%') {
            *out++ = *in;
            continue;
        }
        if (strspn(in + 1, "0123456789ABCDEF") < 2 || after_prefix(in, "%00"))
            return false;
        *out++ = (char)strtol((const char[]){in[1], in[2], '\0'}, NULL, 16);
        in += 2;
    }
    *out = '\0';
    return true;
}

/* Returns how many fields there are, or 0 if the line is malformed. */
static size_t split(char *line, const char *fields[FIELD_COUNT])
{
    size_t count = 0;

    for (char *field; (field = strsep(&line, " ")); count++) {
        bool is_none = streq(field, "-");
        if (count == FIELD_COUNT || !*field || strlen(field) > FIELD_LIMIT || !decode(field))
            return 0;
        fields[count] = is_none ? NULL : field;
    }
    return count;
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
    if (streq(reader->source->log, "ganesha")) {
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
    if (streq(reader->source->log, "trace")) {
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

static struct event new_event(const struct reader *reader, const char *action)
{
    return (struct event){.source = reader->source->name,
                          .host = reader->host->name,
                          .action = action,
                          .node = reader->host->is_server ? NULL : reader->host->name,
                          .uid = NO_UID};
}

static spark_status take_event(struct reader *reader, const char *fields[FIELD_COUNT])
{
    struct event event = new_event(reader, fields[1]);
    char date[DATE_TEXT_SIZE];

    event.client = fields[3];
    event.path = fields[4];
    event.detail = fields[5];
    if (!read_number(fields[0], 1, LATEST_TIME, &event.time) || !event.action ||
        !interpret(reader, fields[2], &event)) {
        reader->unreadable++;
        return SPARK_OK;
    }
    /* An event in the future would head every answer, and never be pruned. */
    if (event.time > reader->asked + CLOCK_SLACK_MS) {
        TRY(strings_addf(&reader->details, &reader->lab->error, "the host dated it %s%s%s",
                         date_format(event.time, date), event.detail ? "; " : "",
                         event.detail ? event.detail : ""));
        event.detail = reader->details.items[reader->details.count - 1];
        event.time = reader->asked;
    }
    if (event.until > reader->asked + CLOCK_SLACK_MS)
        event.until = event.time > reader->asked ? event.time : reader->asked;
    *(event.until ? &reader->gaps : &reader->events) += 1;
    return events_append(reader->writer, &event);
}

static spark_status add_gap_for_unreadable(struct reader *reader)
{
    struct event gap = new_event(reader, "gap");
    AUTO(cursor_row, cursor);

    TRY(db_cursor(reader->lab, reader->host->id, reader->source->log, &cursor));
    TRY(strings_addf(&reader->details, &reader->lab->error,
                     "%" PRId64 " of the host's lines could not be read", reader->unreadable));
    gap.time = cursor.covered < reader->asked ? cursor.covered : reader->asked;
    gap.until = reader->asked;
    gap.detail = reader->details.items[reader->details.count - 1];
    reader->gaps++;
    reader->unreadable = 0;
    return events_append(reader->writer, &gap);
}

static spark_status end_section(struct reader *reader, const char *position, const char *state,
                                const char *error, struct host_progress *progress)
{
    if (reader->unreadable)
        TRY(add_gap_for_unreadable(reader));
    progress->has_more |= streq(state, "more");
    if (streq(state, "stuck"))
        buffer_add_item(&progress->error, "; ", error ? error : "no reason given");
    reader->has_section = true;
    return db_cursor_move(reader->lab, reader->host->id, TAKE(reader->source)->log, position,
                          streq(state, "done") ? reader->asked : 0,
                          streq(state, "more") ? "there is more to collect" : error);
}

static spark_status take_line(struct reader *reader, char *line, struct host_progress *progress)
{
    const char *kind = reader->host->is_server ? "server-" : "node-";
    const char *fields[FIELD_COUNT] = {0};
    size_t count = split(line, fields);

    if (reader->source && count == FIELD_COUNT)
        return take_event(reader, fields);
    if (reader->source && count == 4 && streq(fields[0], "@end"))
        return end_section(reader, fields[1], fields[2], fields[3], progress);
    if (reader->source)
        reader->unreadable++;
    else if (count == 3 && streq(fields[0], "@log") && fields[2])
        for (const struct source *at = sources; at < sources + ARRAY_SIZE(sources); at++)
            if (streq(at->log, fields[1]) && streq(after_prefix(at->name, kind), fields[2]))
                reader->source = at;
    return SPARK_OK;
}

spark_status page_store(spark_lab *lab, const struct past_names *names, int64_t asked,
                        struct buffer *page, struct host_progress *progress)
{
    CLEANUP(reader_free) struct reader reader = {lab, names, progress->host, .asked = asked};

    TRY(events_begin(lab, &reader.writer));
    for (size_t at = 0; at < page->length;) {
        char *end = memchr(page->data + at, '\n', page->length - at);
        if (!end)
            break;
        *end = '\0';
        TRY(take_line(&reader, page->data + at, progress));
        at = (size_t)(end - page->data) + 1;
    }
    /* Events without the cursor after them would come again. */
    if (!reader.has_section || reader.source) {
        progress->has_more = false;
        buffer_add_item(&progress->error, "; ", INCOMPLETE);
        return db_cursors_discard_page(lab, progress->host->id, INCOMPLETE);
    }
    progress->events += reader.events;
    progress->gaps += reader.gaps;
    return events_finish(reader.writer);
}
