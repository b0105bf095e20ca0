#include "store/journal.h"

#include <pwd.h>
#include <syslog.h>

#include "base/file.h"
#include "base/quote.h"
#include "base/text.h"
#include "store/sql.h"

spark_status journal_watch(spark_lab *lab)
{
    AUTO_STRINGS(triggers);
    bool is_watching;

    TRY(db_journal_is_watching(lab, &is_watching));
    if (is_watching)
        return SPARK_OK;
    TRY(db_journal_triggers(lab, &triggers));
    EACH (trigger, &triggers)
        TRY(sql_script(lab, *trigger));
    return db_journal_watch(lab);
}

spark_status journal_view_facts(spark_lab *lab)
{
    AUTO_BUFFER(statement);

    TRY(db_journal_facts_view(lab, &statement));
    return sql_script(lab, buffer_text(&statement));
}

spark_status journal_note_first_facts(spark_lab *lab)
{
    AUTO(journal_end_row, end);

    TRY(db_journal_end(lab, &end));
    if (end.head)
        return SPARK_OK;
    TRY(journal_view_facts(lab));
    return db_journal_note_present_facts(lab);
}

/* Who logged in to this session: the kernel keeps that through sudo and su. Else the caller. */
static uid_t session_uid(void)
{
    AUTO_BUFFER(text);
    struct error ignored;
    int64_t uid;

    if (geteuid() == 0 && file_read("/proc/self/loginuid", 32, &text, &ignored) == SPARK_OK &&
        parse_number("uid", buffer_text(&text), 0, UINT32_MAX - 1, &uid, &ignored) == SPARK_OK)
        return (uid_t)uid;
    return getuid();
}

/* The person, where sudo has put root in their place. Only root's environment can be believed. */
static void add_actor(struct buffer *actor)
{
    const char *sudo_user = geteuid() == 0 ? getenv("SUDO_USER") : NULL;
    uid_t uid = session_uid();
    struct passwd entry;
    struct passwd *found = NULL;
    char space[4096];

    if (!is_blank(sudo_user) && !streq(sudo_user, "root"))
        buffer_add(actor, sudo_user);
    else if (getpwuid_r(uid, &entry, space, sizeof(space), &found) == 0 && found)
        buffer_add(actor, found->pw_name);
    else
        buffer_printf(actor, "uid %u", uid);
}

static spark_status add_rows(struct buffer *link, struct rows *rows, int columns)
{
    while (rows_next(rows))
        chain_add_columns(link, rows, columns);
    return rows->status;
}

spark_status journal_hash(spark_lab *lab, int64_t seq, const char *previous,
                          char hash[DIGEST_TEXT_SIZE])
{
    AUTO_BUFFER(link);
    AUTO(rows, rows);

    chain_add_text(&link, previous);
    TRY(db_journal_hashed_entry(lab, seq, &rows));
    TRY(add_rows(&link, &rows, 7));
    TRY(db_journal_hashed_facts(lab, seq, &rows));
    TRY(add_rows(&link, &rows, 3));
    return digest_buffer(&link, hash, &lab->error);
}

static spark_status append(spark_lab *lab, struct chain_head *head, const char *actor,
                           const char *action, const char *subject, const char *detail)
{
    head->number++;
    TRY(db_journal_append(lab, head->number, actor, action, subject, detail, lab->asked.reason));
    TRY(journal_hash(lab, head->number, head->hash, head->hash));
    return db_journal_set_hash(lab, head->number, head->hash);
}

spark_status journal_write(spark_lab *lab, int64_t *first)
{
    struct change *change = &lab->change;
    int64_t count = (int64_t)(json_array_size(change->entries) - change->journalled);
    AUTO(journal_end_row, end);
    AUTO_BUFFER(actor);
    AUTO_BUFFER(tables);

    *first = 0;
    TRY(db_journal_end(lab, &end));

    struct chain_head head = {.number = end.last};
    int64_t last = head.number + (count ? count : 1);
    chain_copy_hash(head.hash, end.hash);
    TRY(db_journal_take_facts(lab, last, &tables));
    if (!count && !tables.length)
        return SPARK_OK;

    *first = head.number + 1;
    if (lab->caller.name)
        buffer_add(&actor, lab->caller.name);
    else
        add_actor(&actor);
    TRY(buffer_check(&actor, &lab->error));
    if (!count)
        TRY(append(lab, &head, buffer_text(&actor), "records.update", "", buffer_text(&tables)));
    for (; head.number < last; change->journalled++) {
        const json_t *entry = json_array_get(change->entries, change->journalled);
        TRY(append(lab, &head, buffer_text(&actor), json_field(entry, "action"),
                   json_field(entry, "subject"), json_field(entry, "detail")));
    }
    return db_journal_set_head(lab, head.number, head.hash);
}

void syslog_line(const char *text)
{
    AUTO_BUFFER(safe);

    quote_terminal(&safe, text);
    syslog(LOG_AUTHPRIV | LOG_NOTICE, "%s", buffer_text(&safe));
}

spark_status journal_announce(spark_lab *lab, int64_t first)
{
    AUTO_STRINGS(lines);

    TRY(db_journal_syslog_lines(lab, first, setting_flag(lab->settings, "audit.syslog"), &lines));
    EACH (line, &lines)
        syslog_line(*line);
    return SPARK_OK;
}
