#include "store/journal.h"

#include <pwd.h>
#include <syslog.h>

#include "base/file.h"
#include "base/quote.h"
#include "base/text.h"

/*
 * For each watched table: its columns, and an expression for a row in which @ stands for that row.
 * It is NULL for a host's account that has no rights, which is only an observation.
 */
#define WATCHED_TABLES                                                                             \
    "(SELECT source, group_concat(format('\"%w\"', name)) AS names,"                               \
    " format('iif(%s, json_patch(''{}'', json_object(%s)), NULL)',"                                \
    " iif(source = 'host_accounts', '@.admitted OR @.accepted OR @.privileged', 'true'),"          \
    " group_concat(format('%Q, @.\"%w\"', name, name)))"                                           \
    " AS image FROM (SELECT * FROM watched_columns ORDER BY source, name) GROUP BY source)"

spark_status journal_watch(spark_lab *lab)
{
    AUTO_STRINGS(triggers);
    int64_t watching;

    TRY(db_integer(lab, &watching, "SELECT 1 FROM temp.sqlite_schema WHERE name = 'noted_facts'"));
    if (watching)
        return SPARK_OK;
    TRY(db_strings(
        lab, &triggers,
        "SELECT format('CREATE TEMP TRIGGER IF NOT EXISTS \"watch %w %s\" AFTER %s %s ON main.\"%w\" BEGIN %s %s END',"
        " source, verb, verb, iif(verb = 'UPDATE', 'OF ' || names, ''), source,"
        " iif(verb = 'INSERT', '', format(?1, source, replace(image, '@', 'OLD'), -1)),"
        " iif(verb = 'DELETE', '', format(?1, source, replace(image, '@', 'NEW'), 1)))"
        " FROM " WATCHED_TABLES
        ", (SELECT column1 AS verb FROM (VALUES ('INSERT'), ('UPDATE'), ('DELETE')))",
        "INSERT INTO noted_facts VALUES (%Q, %s, %d);"));
    EACH (trigger, &triggers)
        TRY(sql_script(lab, *trigger));
    /*
     * Without recursive triggers, a row that REPLACE removes would go unnoted. A server has
     * enforced the records only if all of its script went well: it may have failed to lock a home.
     */
    return sql_script(
        lab,
        "PRAGMA recursive_triggers = ON;"
        "CREATE TEMP TRIGGER IF NOT EXISTS note_enforcement AFTER UPDATE OF applied_generation ON main.hosts"
        " WHEN NEW.kind = 'server' AND NEW.applied_clock AND NEW.trouble IS NULL"
        " AND NEW.contacted_at = now() BEGIN"
        " INSERT OR IGNORE INTO enforcements VALUES (NEW.id, NEW.applied_clock, now()); END;"
        "CREATE TEMP TABLE noted_facts (source TEXT, image TEXT, delta INTEGER)");
}

spark_status journal_present_facts(spark_lab *lab, struct buffer *query)
{
    return db_text(
        lab, query,
        "SELECT ifnull(group_concat(format('SELECT * FROM (SELECT %Q AS source, %s || '''' AS image"
        " FROM main.\"%w\" r) WHERE image NOT NULL', source, replace(image, '@', 'r'), source), ' UNION ALL '),"
        " 'SELECT NULL AS source, NULL AS image WHERE false') FROM " WATCHED_TABLES);
}

spark_status journal_note_first_facts(spark_lab *lab)
{
    AUTO_BUFFER(statement);
    struct chain_head head;

    TRY(chain_read_head(lab, JOURNAL_HEAD, &head));
    if (head.number)
        return SPARK_OK;
    buffer_add(&statement, "INSERT INTO noted_facts SELECT source, image, 1 FROM (");
    TRY(journal_present_facts(lab, &statement));
    buffer_add(&statement, ")");
    TRY(buffer_check(&statement, &lab->error));
    return sql_script(lab, buffer_text(&statement));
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

static spark_status add_rows(spark_lab *lab, struct buffer *link, const char *query, int64_t seq,
                             int columns)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows, query, seq));
    while (rows_next(&rows))
        chain_add_columns(link, &rows, columns);
    return rows.status;
}

spark_status journal_hash(spark_lab *lab, int64_t seq, const char *previous,
                          char hash[DIGEST_TEXT_SIZE])
{
    AUTO_BUFFER(link);

    chain_add_text(&link, previous);
    TRY(add_rows(
        lab, &link,
        "SELECT seq, time, actor, action, subject, detail, reason FROM journal WHERE seq = ?", seq,
        7));
    TRY(add_rows(
        lab, &link,
        "SELECT source, image, delta FROM journal_facts WHERE seq = ? ORDER BY source, image", seq,
        3));
    return digest_buffer(&link, hash, &lab->error);
}

static spark_status append(spark_lab *lab, struct chain_head *head, const char *actor,
                           const char *action, const char *subject, const char *detail)
{
    head->number++;
    TRY(db_run(lab,
               "INSERT INTO journal (seq, time, actor, action, subject, detail, reason)"
               " VALUES (?, now(), ?, ?, ?, ?, coalesce(?, ''))",
               head->number, actor, action, subject, detail, lab->asked.reason));
    TRY(journal_hash(lab, head->number, head->hash, head->hash));
    return db_run(lab, "UPDATE journal SET hash = ? WHERE seq = ?", head->hash, head->number);
}

spark_status journal_write(spark_lab *lab, int64_t *first)
{
    struct change *change = &lab->change;
    int64_t count = (int64_t)(json_array_size(change->entries) - change->journalled);
    struct chain_head head;
    AUTO_BUFFER(actor);
    AUTO_BUFFER(tables);

    *first = 0;
    TRY(chain_read_head(lab, JOURNAL_HEAD, &head));
    /* Entries that someone has slipped in stay where they are, for `audit verify` to find. */
    TRY(db_integer(lab, &head.number, "SELECT max(?, ifnull(max(seq), 0)) FROM journal",
                   head.number));

    int64_t last = head.number + (count ? count : 1);
    TRY(db_run(
        lab,
        "INSERT OR REPLACE INTO journal_facts SELECT ?, source, image, sum(delta)"
        " FROM noted_facts WHERE image NOT NULL GROUP BY source, image HAVING sum(delta) != 0",
        last));
    TRY(db_run(lab, "DELETE FROM noted_facts"));
    TRY(db_text(lab, &tables, "SELECT DISTINCT source FROM journal_facts WHERE seq = ?", last));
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
    TRY(db_run(lab, "UPDATE lab SET clock = now()"));
    TRY(db_run(lab, "DELETE FROM journal_head"));
    return db_run(lab, "INSERT INTO journal_head VALUES (?, ?)", head.number, head.hash);
}

void syslog_line(const char *text)
{
    AUTO_BUFFER(safe);

    quote_terminal(&safe, text);
    syslog(LOG_AUTHPRIV | LOG_NOTICE, "%s", buffer_text(&safe));
}

spark_status journal_announce(spark_lab *lab, int64_t first)
{
    AUTO(rows, rows);

    /* Turning it off is the last thing that syslog hears. */
    TRY(db_query(lab, &rows,
                 "SELECT 'journal ' || json_object('seq', seq, 'hash', hash, 'actor', actor,"
                 " 'action', action, 'subject', subject, 'detail', detail, 'reason', reason)"
                 " FROM journal WHERE seq >= ? AND time = now()"
                 " AND (? OR (action, subject) = ('config.set', 'audit.syslog')) ORDER BY seq",
                 first, setting_flag(lab->settings, "audit.syslog")));
    while (rows_next(&rows))
        syslog_line(rows_text(&rows, 0));
    return rows.status;
}
