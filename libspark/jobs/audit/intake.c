/*
 * An answer has a section for each feed, in which fields are %-encoded and "-" is none:
 *
 *     @feed NAME WITNESS
 *     TIME ACTION WHO CLIENT PATH DETAIL     for a gap, WHO is the time at which it ends
 *     @end POSITION STATE TROUBLE            STATE is done, more or stuck
 */
#include "jobs/audit/intake.h"

#include <inttypes.h>

#include "base/date.h"
#include "base/names.h"
#include "base/text.h"
#include "jobs/audit/trail.h"

#define LATEST_TIME INT64_C(253402300799000) /* the end of the year 9999 */

enum {
    FIELD_COUNT = 6,
    FIELD_LIMIT = 16384,
    CLOCK_SLACK_MS = 60 * 60 * 1000,
};

/* Who may testify to what. So root on a node cannot pass its word off as a server's. */
static const struct witness {
    bool is_server;
    const char *feed;
    const char *name;
    const char *source;
} witnesses[] = {
    {false, FEED_LOG, "journal", "node-journal"},
    {false, FEED_LOG, "syslog", "node-syslog"},
    {true, FEED_LOG, "journal", "server-journal"},
    {true, FEED_LOG, "syslog", "server-syslog"},
    {true, FEED_TRACE, "trace", "server-trace"},
    {true, FEED_GANESHA, "ganesha", "server-ganesha"},
};

struct reader {
    struct trail trail;
    const struct history *history;
    const struct host *host;
    struct intake *intake;
    int64_t asked;
    const struct witness *witness; /* NULL outside a section */
    int64_t unreadable;
    bool has_section;
};

static void reader_free(struct reader *reader)
{
    trail_free(&reader->trail);
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'A' && digit <= 'F' ? digit - 'A' + 10 : -1;
}

static bool decode(char *field)
{
    char *out = strchr(field, '%');

    if (!out)
        return true;
    for (const char *in = out; *in; in++) {
        if (*in != '%') {
            *out++ = *in;
            continue;
        }
        int high = hex_value(in[1]);
        int low = high < 0 ? -1 : hex_value(in[2]);
        if (low < 0 || high + low == 0)
            return false;
        *out++ = (char)(high * 16 + low);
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

static void name_client(const struct reader *reader, struct event *event)
{
    const char *unmapped = event->client ? after_prefix(event->client, "::ffff:") : NULL;

    if (unmapped)
        event->client = unmapped;

    const struct span *node =
        event->client ? span_at(&reader->history->by_address, event->client, event->time) : NULL;
    event->node = node ? node->name : NULL;
    if (!event->path)
        return;

    const struct span *folder = streq(reader->witness->feed, FEED_GANESHA)
                                    ? span_at(&reader->history->by_label, event->path, event->time)
                                    : NULL;
    if (folder)
        event->path = folder->name;
    event->export = export_at(reader->history, reader->host->id, event->path, event->time);
}

/* SSSD can take a login in any case and with its domain, and sshd logs it as it was typed. */
static const struct span *find_typed_login(const struct reader *reader, const char *typed,
                                           int64_t time)
{
    char login[LOGIN_SIZE] = "";
    size_t length = strcspn(typed, "@");

    if (length < sizeof(login))
        memcpy(login, typed, length);
    return span_at(&reader->history->by_login, text_lower(login), time);
}

/* Fills in the people and places. False if this witness cannot know of such a thing. */
static bool interpret(const struct reader *reader, const char *who, struct event *event)
{
    const struct span *person;

    if (streq(event->action, "gap"))
        return read_number(who, event->time, LATEST_TIME, &event->until);
    if (streq(reader->witness->feed, FEED_TRACE)) {
        if (!action_is_among(event->action, FILE_ACTIONS) ||
            !read_number(who, 0, UINT32_MAX, &event->uid))
            return false;
        person = span_at(&reader->history->by_uid, who, event->time);
        event->login = person ? person->name : NULL;
        name_client(reader, event);
        return true;
    }
    if (reader->host->is_server && action_is_among(event->action, MOUNT_ACTIONS)) {
        name_client(reader, event);
        return true;
    }
    person = who ? find_typed_login(reader, who, event->time) : NULL;
    event->login = who;
    event->uid = person ? person->number : NO_UID;
    return action_is_among(event->action, LOGIN_ACTIONS) && !event->path;
}

static struct event new_event(const struct reader *reader)
{
    return (struct event){
        .source = reader->witness->source,
        .host = reader->host->name,
        .node = reader->host->is_server ? NULL : reader->host->name,
        .uid = NO_UID,
    };
}

static spark_status take_event(struct reader *reader, const char *fields[FIELD_COUNT])
{
    struct event event = new_event(reader);
    char date[DATE_TEXT_SIZE];
    AUTO_BUFFER(detail);

    event.action = fields[1];
    event.detail = fields[5];
    if (!streq(event.action, "gap")) {
        event.client = fields[3];
        event.path = fields[4];
    }
    if (!read_number(fields[0], 1, LATEST_TIME, &event.time) || !event.action ||
        !interpret(reader, fields[2], &event)) {
        reader->unreadable++;
        return SPARK_OK;
    }
    /* An event in the future would head every answer, and never be pruned. */
    if (event.time > reader->asked + CLOCK_SLACK_MS) {
        buffer_printf(&detail, "the host dated it %s%s%s", date_format(event.time, date),
                      event.detail ? "; " : "", event.detail ? event.detail : "");
        TRY(buffer_check(&detail, &reader->trail.lab->error));
        event.detail = buffer_text(&detail);
        event.time = reader->asked;
    }
    if (event.until > reader->asked + CLOCK_SLACK_MS)
        event.until = event.time > reader->asked ? event.time : reader->asked;
    *(event.until ? &reader->intake->gaps : &reader->intake->events) += 1;
    return trail_append(&reader->trail, &event);
}

static spark_status note_unreadable(struct reader *reader)
{
    spark_lab *lab = reader->trail.lab;
    struct event gap = new_event(reader);
    AUTO_BUFFER(detail);

    TRY(db_integer(lab, &gap.time,
                   "SELECT min(?3, coalesce((SELECT covered FROM cursors WHERE host_id = ?1"
                   " AND feed = ?2), enrolled_at)) FROM hosts WHERE id = ?1",
                   reader->host->id, reader->witness->feed, reader->asked));
    buffer_printf(&detail, "%" PRId64 " of the host's lines could not be read", reader->unreadable);
    TRY(buffer_check(&detail, &lab->error));
    gap.action = "gap";
    gap.until = reader->asked;
    gap.detail = buffer_text(&detail);
    reader->intake->gaps++;
    return trail_append(&reader->trail, &gap);
}

static spark_status end_section(struct reader *reader, const char *position, const char *state,
                                const char *trouble)
{
    if (reader->unreadable)
        TRY(note_unreadable(reader));
    reader->intake->has_more |= streq(state, "more");
    if (streq(state, "stuck"))
        buffer_add_item(&reader->intake->trouble, "; ", trouble ? trouble : "no reason given");
    TRY(db_run(
        reader->trail.lab,
        "INSERT INTO cursors VALUES (?1, ?2, ?3, nullif(?4, 0), ?5) ON CONFLICT DO UPDATE SET"
        " position = ifnull(?3, position), covered = iif(?4, ?4, covered), trouble = ?5",
        reader->host->id, reader->witness->feed, position, streq(state, "done") ? reader->asked : 0,
        streq(state, "more") ? "there is more to collect" : trouble));
    reader->witness = NULL;
    reader->unreadable = 0;
    reader->has_section = true;
    return SPARK_OK;
}

static void start_section(struct reader *reader, const char *feed, const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(witnesses); i++)
        if (witnesses[i].is_server == reader->host->is_server && streq(witnesses[i].feed, feed) &&
            streq(witnesses[i].name, name))
            reader->witness = &witnesses[i];
}

static spark_status take_line(struct reader *reader, char *line)
{
    const char *fields[FIELD_COUNT] = {0};
    size_t count = split(line, fields);

    if (!reader->witness) {
        if (count == 3 && streq(fields[0], "@feed"))
            start_section(reader, fields[1], fields[2]);
        return SPARK_OK;
    }
    if (count == 4 && streq(fields[0], "@end"))
        return end_section(reader, fields[1], fields[2], fields[3]);
    if (count == FIELD_COUNT)
        return take_event(reader, fields);
    reader->unreadable++;
    return SPARK_OK;
}

spark_status intake_answer(spark_lab *lab, const struct history *history, const struct host *host,
                           int64_t asked, struct buffer *answer, struct intake *intake)
{
    CLEANUP(reader_free)
    struct reader reader = {.history = history, .host = host, .intake = intake, .asked = asked};
    const struct intake before = *intake;

    TRY(trail_begin(lab, &reader.trail));
    for (size_t at = 0; at < answer->length;) {
        char *end = memchr(answer->data + at, '\n', answer->length - at);
        if (!end)
            break;
        *end = '\0';
        TRY(take_line(&reader, answer->data + at));
        at = (size_t)(end - answer->data) + 1;
    }
    if (reader.has_section && !reader.witness)
        return trail_finish(&reader.trail);
    /* Events without the cursor after them would come again. */
    intake->events = before.events;
    intake->gaps = before.gaps;
    intake->has_more = false;
    buffer_add_item(&intake->trouble, "; ", "its answer was incomplete");
    TRY(sql_script(lab, "ROLLBACK"));
    return db_run(lab, "UPDATE cursors SET trouble = 'its answer was incomplete' WHERE host_id = ?",
                  host->id);
}
