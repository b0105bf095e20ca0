/*
 * One page of a host's logs, from where the last collection stopped. When that place is gone,
 * reading goes on after its time, and the time in between is a gap.
 */
#pragma once

#include "jobs/audit/messages.h"

enum log_number {
    SYSTEM_LOG,
    GANESHA_LOG,
    SPOOL_LOG,
    LOG_COUNT,
};

/* The fields of a journal's entry, in their order. */
enum {
    ENTRY_CURSOR,
    ENTRY_TIME,
    ENTRY_PROGRAM,
    ENTRY_MESSAGE,
    ENTRY_UID,
    ENTRY_COMMAND,
    ENTRY_TRANSPORT,
    ENTRY_FIELDS,
};

/* From a time on its own clock, so many seconds east of UTC. */
struct zone_change {
    int64_t since, offset;
};

struct host_clock {
    int64_t now; /* in seconds */
    struct zone_change *items;
    size_t count;
};

struct log_kind {
    const char *name;
    const char *loss; /* the detail of a gap */
    /* 0 if the line has none. `rest` is what follows it. */
    int64_t (*time_of)(const struct host_clock *clock, const char *line, const char **rest);
};

extern const char *const log_names[LOG_COUNT];
extern const struct log_kind journal_kind, syslog_kind, ganesha_kind, spool_kind;

struct position {
    int64_t time;
    const char *name; /* a journal's cursor, or a file's first bytes in hexadecimal; or NULL */
    int64_t offset;
    bool skips;        /* all up to the time is known or unwanted */
    bool is_lost;      /* what follows that comes after a gap */
    bool sudo_refused; /* by the last of sudo's messages, of which a part may be still to come */
};

/* Of a stored text. Without a place in this kind of log, it skips; `start` serves if there is none.
 */
struct position position_parse(struct plan *plan, const struct log_kind *kind, const char *text,
                               int64_t start);
const char *position_text(struct plan *plan, const struct log_kind *kind,
                          const struct position *position);

struct chunk {
    const char *name;
    int64_t offset;
    char *text;
    size_t length;
    bool starts_in_line, is_cut;
    bool follows_damage; /* the file before it could not be read to its end */
};

struct log {
    /* The caller sets these. */
    char *position;
    int64_t covered;

    /* The planner sets the rest. */
    bool is_absent, is_fetched, has_more;
    const char *error; /* why it cannot be read to the present */
    const struct log_kind *kind;
    struct position from;
    const fields *entries; /* of a journal, after one field of state */
    struct {
        struct chunk *items;
        size_t count;
    } chunks;
    const char *next_position; /* from log_read(), unless it stays */
};

struct page {
    /* The caller sets these, but for the host's exports. */
    int64_t asked; /* a time before the host began to read */
    size_t room;
    struct logging_host host;
    bool has_ganesha, is_traced;
    struct log logs[LOG_COUNT];

    struct plan *plan; /* which holds all texts */
    struct host_clock clock;
    struct pieces sudo_callers; /* their lines of passwd(5) */
    const char *tracer_error;
};

/* Its data is a page. It changes nothing on the host. */
planner plan_page;

struct logged logged_gap(struct plan *plan, int64_t since, int64_t until, const char *why);
/* Gives each event of a log that was fetched to `take`; for a garbled line, one without an action.
 */
spark_status log_read(struct page *page, struct log *log,
                      spark_status (*take)(const struct logged *event, void *data), void *data);
