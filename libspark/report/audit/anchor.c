#include "report/audit/anchor.h"

#include "base/file.h"
#include "base/text.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/open.h"

enum {
    FILE_LIMIT = 16 << 20
};

spark_status anchor_describe(spark_lab *lab, struct buffer *line)
{
    return db_text(lab, line,
                   "SELECT format('sparklab-anchor time=%s lab=%s journal=%d:%s events=%d:%s',"
                   " time_text(now()), lab_id, j.seq, j.hash, e.id, e.hash)"
                   " FROM lab LEFT JOIN journal_head j LEFT JOIN events_head e");
}

static spark_status give_anchor(spark_lab *lab, char **json)
{
    AUTO_BUFFER(line);

    TRY(snapshot_begin(lab));
    TRY(anchor_describe(lab, &line));
    return db_give_object(lab, json,
                          "SELECT ? AS anchor, now() AS \"time@\", seq AS journal_seq,"
                          " j.hash AS journal_hash, e.id AS event_id, e.hash AS event_hash"
                          " FROM lab LEFT JOIN journal_head j LEFT JOIN events_head e",
                          buffer_text(&line));
}

spark_status cmd_audit_anchor(spark_lab *lab, struct spark_request *request)
{
    TRY(events_attach(lab, false));
    return events_detach(lab, give_anchor(lab, &request->answer));
}

/* NAME=NUMBER:HASH */
static bool read_head(char *word, const char *prefix, struct chain_head *head)
{
    char *hash = strchr(word, ':');
    struct error ignored;

    if (!hash || !after_prefix(word, prefix))
        return false;
    *hash++ = '\0';
    chain_copy_hash(head->hash, text_lower(hash));
    return parse_number("anchor", after_prefix(word, prefix), 0, INT64_MAX, &head->number,
                        &ignored) == SPARK_OK &&
           !hash[strspn(hash, "0123456789abcdef")] &&
           strlen(hash) == (head->number ? DIGEST_TEXT_SIZE - 1 : 0);
}

spark_status anchors_read(const char *path, anchors *list, struct error *error)
{
    AUTO_BUFFER(text);
    AUTO_STRINGS(words);

    TRY(file_read_text(path, FILE_LIMIT, &text, error));
    /* So it may have been wrapped and quoted in a mail, or saved as JSON. */
    TRY(strings_split(&words, buffer_text(&text), " \t\n\"',>`", error));
    for (size_t i = 0; i < words.count; i++) {
        if (!streq(text_trim(words.items[i]), "sparklab-anchor"))
            continue;
        struct anchor *anchor = vector_push(list);
        if (!anchor)
            return fail_memory(error);
        if (i + 4 >= words.count || !after_prefix(words.items[i + 2], "lab=") ||
            !read_head(words.items[i + 3], "journal=", &anchor->journal) ||
            !read_head(text_trim(words.items[i + 4]), "events=", &anchor->events))
            return fail(error, SPARK_INVALID, "%s: anchor number %zu is cut short or damaged", path,
                        list->count);
        chain_copy_hash(anchor->lab_id, after_prefix(words.items[i + 2], "lab="));
    }
    if (!list->count)
        return fail(error, SPARK_INVALID, "%s holds no anchor; `sparklab audit anchor` prints one",
                    path);
    return SPARK_OK;
}
