/* Goes through the lines or entries of a page, and moves the position along. */
#include "base/text.h"
#include "jobs/audit/page.h"

enum {
    SPOOL_FIELDS = 6,
    FIELD_LIMIT = 16384,
    CURSOR_LIMIT = 512,
    SUPPRESSION_MS = 30 * 1000,
};

struct reading {
    struct page *page;
    struct log *log;
    spark_status (*take)(const struct logged *event, void *data);
    void *data;
    struct position at;
    bool has_moved, follows_damage;
    size_t repeated_bytes;
    struct lookup_table sudo_refused; /* by login */
    struct lookup_table callers;      /* their uids, by login */
};

static void reading_free(struct reading *reading)
{
    lookup_table_free(&reading->sudo_refused);
    lookup_table_free(&reading->callers);
}

struct logged logged_gap(struct plan *plan, int64_t since, int64_t until, const char *why)
{
    return (struct logged){since < until ? since : until, "gap", plan_number(plan, until),
                           .detail = why};
}

static spark_status give(struct reading *reading, struct logged event)
{
    return reading->take(&event, reading->data);
}

/* Comes to a line of that time. Unless the position still skips afterwards, it is to be taken. */
static spark_status reach(struct reading *reading, int64_t time)
{
    struct position *at = &reading->at;
    const char *loss = reading->follows_damage ? "a rotated log is damaged"
                       : at->is_lost           ? reading->log->kind->loss
                                               : NULL;

    reading->has_moved = true;
    reading->follows_damage = false;
    if (at->skips && time <= at->time)
        return SPARK_OK;
    at->skips = at->is_lost = false;
    at->time = time > 0 ? time : at->time;
    if (!loss)
        return SPARK_OK;
    return give(reading, logged_gap(reading->page->plan, reading->log->covered, time, loss));
}

static spark_status give_message(struct reading *reading, int64_t time, struct logged event)
{
    int64_t is_refused = reading->at.sudo_refused;

    event.time = time;
    if (streq(event.action, SUDO_CONTINUED)) {
        (void)lookup_table_find(&reading->sudo_refused, event.who, &is_refused);
        event.action = is_refused ? "sudo-refused" : "sudo";
    } else if (after_prefix(event.action, "sudo") && event.who) {
        reading->at.sudo_refused = streq(event.action, "sudo-refused");
        TRY(lookup_table_set(&reading->sudo_refused, event.who, reading->at.sudo_refused,
                             reading->page->plan->error));
    }
    return give(reading, event);
}

static void replace_nuls(char *text, size_t length)
{
    for (char *at = text; (at = memchr(at, '\0', length - (size_t)(at - text)));)
        *at = '?';
}

/* Anyone can log under a daemon's name, but journald knows who it was. sudo logs as its caller. */
static bool may_be_genuine(const struct field *entry, int64_t uid)
{
    return uid == 0 || (uid > 0 && streq(entry[ENTRY_PROGRAM].text, "sudo") &&
                        (!entry[ENTRY_COMMAND].length || streq(entry[ENTRY_COMMAND].text, "sudo")));
}

static bool is_suppression(const struct field *entry)
{
    static const char *const units[] = {"ssh", "nfs", "session", "getty", "user@"};
    const char *count = after_prefix(entry[ENTRY_MESSAGE].text, "Suppressed ");
    const char *unit =
        count ? after_prefix(count + strspn(count, "0123456789"), " messages from ") : NULL;

    for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++)
        if (after_prefix(unit, units[i]))
            return streq(entry[ENTRY_TRANSPORT].text, "driver");
    return false;
}

static spark_status take_entry(struct reading *reading, const struct field *entry, int64_t time)
{
    struct plan *plan = reading->page->plan;
    char *message = entry[ENTRY_MESSAGE].text;
    int64_t uid = reported_number(entry[ENTRY_UID].text), caller = 0;

    replace_nuls(message, entry[ENTRY_MESSAGE].length);
    /* journald says so with the next message that it lets through. */
    if (is_suppression(entry))
        return give(reading, logged_gap(plan, time - SUPPRESSION_MS, time,
                                        plan_text(plan, "journald: %.4000s", message)));
    if (!may_be_genuine(entry, uid))
        return SPARK_OK;

    struct logged event =
        message_event(plan, &reading->page->host, entry[ENTRY_PROGRAM].text, message);
    if (uid && event.who)
        (void)lookup_table_find(&reading->callers, event.who, &caller);
    return event.action && caller == uid ? give_message(reading, time, event) : SPARK_OK;
}

static spark_status read_entries(struct reading *reading)
{
    struct plan *plan = reading->page->plan;
    struct log *log = reading->log;

    for (size_t i = 0; i < reading->page->sudo_callers.count; i++) {
        struct pieces account = plan_columns(plan, reading->page->sudo_callers.items[i], ':');
        TRY(lookup_table_set(&reading->callers, piece_at(account, 0),
                             reported_number(piece_at(account, 2)), plan->error));
    }
    /* Until its entry shows, a cursor is lost: journalctl would start at the nearest. */
    if (log->from.name)
        reading->at.skips = reading->at.is_lost = true;
    for (size_t i = 1; i < log->entries->count; i += ENTRY_FIELDS) {
        const struct field *entry = &log->entries->items[i];
        const char *cursor = entry[ENTRY_CURSOR].text;
        int64_t time = reported_number(entry[ENTRY_TIME].text) / 1000;
        if (!*cursor || strlen(cursor) > CURSOR_LIMIT || strpbrk(cursor, " ,") ||
            !text_is_plain(cursor)) {
            TRY(give(reading, (struct logged){0}));
        } else if (streq(cursor, log->from.name)) {
            reading->at.skips &= log->from.skips;
            reading->at.is_lost &= log->from.is_lost;
        } else {
            reading->at.name = cursor;
            TRY(reach(reading, time));
            if (!reading->at.skips)
                TRY(take_entry(reading, entry, time));
        }
    }
    return SPARK_OK;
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

/* The tracer's line is "TIME ACTION WHO CLIENT PATH DETAIL", each %-encoded, and "-" is none. */
static struct logged spool_event(char *line, int64_t time)
{
    const char *words[SPOOL_FIELDS];

    for (size_t i = 0; i < SPOOL_FIELDS; i++) {
        char *field = strsep(&line, " ");
        words[i] = streq(field, "-") ? NULL : field;
        if (is_blank(field) || strlen(field) > FIELD_LIMIT || !decode(field))
            return (struct logged){0};
    }
    return (struct logged){time, line ? NULL : words[1], words[2], words[3], words[4], words[5]};
}

static spark_status take_line(struct reading *reading, char *line, size_t length)
{
    const struct page *page = reading->page;
    const struct log_kind *kind = reading->log->kind;
    const char *rest = NULL;
    struct logged event = {0};

    if (kind != &spool_kind)
        replace_nuls(line, length);

    int64_t time = kind->time_of(&page->clock, line, &rest);
    TRY(reach(reading, time));
    if (reading->at.skips)
        return SPARK_OK;
    if (kind == &spool_kind)
        return *line == '#' ? SPARK_OK : give(reading, spool_event(line, time));
    if (kind == &ganesha_kind)
        event = ganesha_event(page->plan, line);

    int64_t times = kind == &ganesha_kind ? event.action != NULL
                    : time                ? syslog_event(page->plan, &page->host, rest, &event)
                                          : 0;
    for (int64_t i = 0; i < times; i++) {
        reading->repeated_bytes += i ? length : 0;
        TRY(give_message(reading, time, event));
    }
    return SPARK_OK;
}

/* A line that is still being written is left. One that no page can hold is passed over. */
static spark_status read_chunk(struct reading *reading, const struct chunk *chunk)
{
    reading->follows_damage |= chunk->follows_damage;
    for (size_t done = 0; done < chunk->length;) {
        char *line = chunk->text + done;
        char *end = memchr(line, '\n', chunk->length - done);
        if (reading->repeated_bytes > reading->page->room) {
            reading->log->has_more = true;
            break;
        }
        if (!end && (done || !chunk->is_cut))
            break;
        if (end)
            *end = '\0';
        if (end && (done || !chunk->starts_in_line))
            TRY(take_line(reading, line, (size_t)(end - line)));
        else if (end && reading->log->kind == &spool_kind)
            TRY(give(reading, (struct logged){0}));
        done = end ? (size_t)(end + 1 - chunk->text) : chunk->length;
        reading->at.name = chunk->name;
        reading->at.offset = chunk->offset + (int64_t)done;
        reading->has_moved = true;
    }
    return SPARK_OK;
}

spark_status log_read(struct page *page, struct log *log,
                      spark_status (*take)(const struct logged *event, void *data), void *data)
{
    CLEANUP(reading_free) struct reading reading = {page, log, take, data, .at = log->from};

    if (log->kind == &journal_kind)
        TRY(read_entries(&reading));
    EACH (chunk, &log->chunks)
        TRY(read_chunk(&reading, chunk));

    /* The old position stays then, in case its place comes back. */
    bool is_stuck = reading.at.is_lost && !log->has_more;
    if (is_stuck && !log->error)
        log->error = "its log has lost its place and holds nothing newer: is its clock right?";
    if (log->kind == &spool_kind && !log->error && !log->has_more)
        log->error = page->tracer_error;
    if (reading.has_moved && !is_stuck)
        log->next_position = position_text(page->plan, log->kind, &reading.at);
    return page->plan->status;
}
