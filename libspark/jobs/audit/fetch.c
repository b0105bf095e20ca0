/* The planner of a page: which pieces of which logs to ask a host for. See executor/log.pl. */
#include <inttypes.h>
#include <time.h>

#include "jobs/audit/rotation.h"
#include "steps/facts.h"

#define AUTH_LOG "/var/log/auth.log"
#define SPOOL HOST_STATE "/spool/"
#define JOURNALCTL "journalctl", "--quiet", "--no-pager", "--all", "-o", "export"
#define OWN_FIELDS "SYSLOG_IDENTIFIER,MESSAGE,_UID,_COMM,_TRANSPORT"
/* A page ends after so many entries even if none of them mattered. */
#define MOST_ENTRIES "200000"

enum {
    MOST_ZONE_CHANGES = 32,
    MOST_CALLERS = 4096,
    YEAR_SECONDS = 366 * 24 * 60 * 60,
};

static bool ask_time(struct plan *plan, struct page *page)
{
    struct output date = fact_run(plan, 0, NULL, WORDS("date", "+%s"));

    page->clock.now = reported_number(date.out);
    if (date.is_known && (page->clock.now < 0 || page->clock.now > UINT32_MAX))
        return plan_refuse(plan, "cannot read its clock");
    return date.is_known;
}

/* The lines are "DAY TIME OFFSET ...", and the first has "-" for its day. */
static bool ask_zone(struct plan *plan, struct page *page)
{
    int64_t year = page->asked / 1000 / YEAR_SECONDS + 1970;
    const char *years = plan_text(plan, "%" PRId64 ",%" PRId64, year - 2, year + 3);
    struct output zdump =
        fact_run(plan, 0, NULL, WORDS("zdump", "-i", "-c", years, "/etc/localtime"));
    struct host_clock *clock = &page->clock;

    clock->items = plan_allocate(plan, MOST_ZONE_CHANGES, sizeof(*clock->items));
    clock->count = 0;
    for (const char **line = plan_lines(plan, zdump.out).items;
         *line && clock->items && clock->count < MOST_ZONE_CHANGES; line++) {
        struct pieces words = plan_words(plan, *line, "\t");
        struct tm since = {0}, zone = {0};
        if (!strptime(piece_at(words, 2), "%z", &zone))
            continue;
        /* The minutes are left out where they are 0. */
        (void)strptime(*line, "%Y-%m-%d %H:%M", &since);
        clock->items[clock->count++] = (struct zone_change){timegm(&since), zone.tm_gmtoff};
    }
    if (zdump.is_known && !clock->count)
        return plan_refuse(plan, "cannot read its time zone: %s", zdump.err);
    return zdump.is_known;
}

static void plan_syslog(struct plan *plan, struct page *page, struct log *log)
{
    struct log_files files;
    bool is_written = !page->host.ssh_user;

    log->kind = &syslog_kind;
    if (ask_time(plan, page) + ask_zone(plan, page) + ask_log_files(plan, log, AUTH_LOG, &files) <
        3)
        return;
    /* The login for this very collection must have left a line. */
    EACH (file, &files)
        is_written |= file->modified_at > page->clock.now - 120;
    if (!files.count) {
        log->error = "it runs no journald, and has no " AUTH_LOG;
        return;
    }
    log->error = is_written ? NULL : "nothing writes to " AUTH_LOG;
    ask_chunks(plan, page, log, files);
}

static const fields *ask_entries(struct plan *plan, size_t room, const char *wanted,
                                 const char *start)
{
    const char *names = "__CURSOR,__REALTIME_TIMESTAMP," OWN_FIELDS;
    const fields *answer =
        plan_fact(plan, "read the journal", READ_SECONDS, "log_journal",
                  WORDS(plan_number(plan, (int64_t)room), MOST_ENTRIES, names, wanted, JOURNALCTL,
                        "--output-fields", OWN_FIELDS, start));

    if (!answer || answer->count % ENTRY_FIELDS == 1)
        return answer;
    (void)plan_refuse(plan, "its answer cannot be read");
    return NULL;
}

/* sudo logs as its caller, so such a message counts only if it is about that user. */
static bool ask_sudo_callers(struct plan *plan, struct page *page, const fields *entries)
{
    const char **command = plan_allocate(plan, 2 + MOST_CALLERS, sizeof(*command));
    AUTO_INTEGERS(uids);

    for (size_t at = 1; at < entries->count; at += ENTRY_FIELDS) {
        int64_t uid = reported_number(field_at(entries, at + ENTRY_UID));
        if (uid > 0 && streq(field_at(entries, at + ENTRY_PROGRAM), "sudo"))
            PLAN_TRY(plan, integers_add(&uids, uid, plan->error));
    }
    integers_sort_unique(&uids);
    if (!command || !uids.count)
        return command;
    command[0] = "getent";
    command[1] = "passwd";
    for (size_t i = 0; i < uids.count && i < MOST_CALLERS; i++)
        command[2 + i] = plan_number(plan, uids.items[i]);

    struct output getent = fact_run(plan, READ_SECONDS, NULL, command);
    if (getent.is_known && getent.status != 0 && getent.status != 2)
        return plan_refuse(plan, "cannot look up who ran sudo: %s", getent.err);
    page->sudo_callers = plan_lines(plan, getent.out);
    return getent.is_known;
}

static void plan_journal(struct plan *plan, struct page *page, struct log *log)
{
    struct position *from = &log->from;
    AUTO_BUFFER(wanted);

    log->kind = &journal_kind;
    *from = position_parse(plan, log->kind, log->position, log->covered - 1);
    buffer_printf(&wanted, "_TRANSPORT=driver __CURSOR=%s", from->name ? from->name : "none");
    for (const char **program = plan_words(plan, LOGIN_PROGRAMS "|" MOUNT_PROGRAM, "|").items;
         *program; program++)
        if (streq(*program, MOUNT_PROGRAM) ? page->host.has_mounts : page->host.has_logins)
            buffer_printf(&wanted, " SYSLOG_IDENTIFIER=%s", *program);
    log->entries =
        ask_entries(plan, log_room(page, log), plan_keep(plan, &wanted),
                    from->name ? plan_text(plan, "--cursor=%s", from->name)
                               : plan_text(plan, "--since=@%" PRId64, from->time / 1000));
    if (!log->position) {
        const fields *oldest = ask_entries(plan, 1, "", NULL);
        if (!oldest)
            return;
        from->is_lost = reported_number(field_at(oldest, 1 + ENTRY_TIME)) / 1000 > log->covered;
    }
    if (!log->entries)
        return;

    const char *state = field_at(log->entries, 0);
    log->has_more = streq(state, "more");
    if (!log->has_more && !streq(state, "0"))
        log->error =
            plan_text(plan, "journalctl failed with status %" PRId64, reported_number(state));
    log->is_fetched = ask_sudo_callers(plan, page, log->entries);
}

/* The table has a line for each client of each folder, so it is asked for only when needed. */
static bool ask_exports(struct plan *plan, struct page *page, const struct log *log)
{
    static const char mark[] = "granted access to ";
    bool is_needed = false;

    EACH (chunk, &log->chunks)
        is_needed |= memmem(chunk->text, chunk->length, mark, strlen(mark)) != NULL;
    for (size_t i = 0; log->entries && i < log->entries->count; i++)
        is_needed |= after_prefix(field_at(log->entries, i), mark) != NULL;
    if (!is_needed)
        return true;

    struct output table =
        fact_run(plan, 0, NULL, WORDS("sort", "-u", "-k1,1", "/var/lib/nfs/etab"));
    page->host.exported = plan_lines(plan, table.out);
    return table.is_known;
}

static void plan_system_log(struct plan *plan, struct page *page, struct log *log)
{
    struct file socket = fact_path(plan, LOOK_STATUS, "/run/systemd/journal/socket");

    if (socket.is_known)
        (S_ISSOCK(socket.mode) ? plan_journal : plan_syslog)(plan, page, log);
    if (log->is_fetched && page->host.has_mounts)
        log->is_fetched = ask_exports(plan, page, log);
}

static void plan_ganesha_log(struct plan *plan, struct page *page, struct log *log)
{
    struct log_files files;

    log->kind = &ganesha_kind;
    if (ask_zone(plan, page) + ask_log_files(plan, log, "/var/log/ganesha/ganesha.log", &files) < 2)
        return;
    log->is_absent = !files.count;
    ask_chunks(plan, page, log, files);
}

/* The tracer flushes once a second. What was done before this collection began must be in it. */
static bool wait_for_tracer(struct plan *plan, struct page *page, const struct log *log)
{
    struct files spool = fact_folder(plan, LOOK_ENTRY, SPOOL);
    struct file alive = fact_file(plan, SPOOL "alive"), failure = fact_file(plan, SPOOL "failure");
    struct file attached = fact_path(plan, LOOK_ENTRY, "/run/sparklab-trace/attached");
    int64_t offset = position_parse(plan, log->kind, log->position, 0).offset;
    int64_t last_size = 0;

    if (!ask_time(plan, page) || !alive.is_known || !failure.is_known || !attached.is_known)
        return false;
    if (!attached.exists || reported_number(alive.text) <= 1000 * (page->clock.now - 30)) {
        const char *why = piece_at(plan_lines(plan, failure.text), 0);
        page->tracer_error = plan_text(plan, "the tracer does not run: %.4000s",
                                       *why ? why : "`sparklab apply` starts it");
        return true;
    }
    EACH (segment, &spool)
        last_size = strstr(segment->name, ".log") ? segment->size : last_size;
    return (offset && last_size >= offset + (int64_t)page->room) ||
           plan_fact(plan, "wait for the tracer", READ_SECONDS, "log_await_change",
                     WORDS(SPOOL "alive", alive.text));
}

static void plan_spool(struct plan *plan, struct page *page, struct log *log)
{
    struct log_files files;

    log->kind = &spool_kind;
    if ((page->is_traced && !wait_for_tracer(plan, page, log)) ||
        !ask_log_files(plan, log, SPOOL, &files))
        return;
    log->is_absent = !files.count && !page->is_traced;
    ask_chunks(plan, page, log, files);
}

void plan_page(struct plan *plan, void *data)
{
    struct page *page = data;
    struct log *logs = page->logs;

    page->plan = plan;
    page->clock = (struct host_clock){0};
    page->host.exported = page->sudo_callers = (struct pieces){0};
    page->tracer_error = NULL;
    for (size_t i = 0; i < LOG_COUNT; i++)
        logs[i] = (struct log){.position = logs[i].position, .covered = logs[i].covered};
    logs[GANESHA_LOG].is_absent = !page->has_ganesha;
    logs[SPOOL_LOG].is_absent = !page->host.has_mounts;
    if (plan_group(plan, "log", NULL))
        plan_system_log(plan, page, &logs[SYSTEM_LOG]);
    if (page->has_ganesha && plan_group(plan, "ganesha", NULL))
        plan_ganesha_log(plan, page, &logs[GANESHA_LOG]);
    if (page->host.has_mounts && plan_group(plan, "trace", NULL))
        plan_spool(plan, page, &logs[SPOOL_LOG]);
}
