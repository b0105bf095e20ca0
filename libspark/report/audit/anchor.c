/* Anchors: prints one, reads those that were kept, and holds the chains to them. */
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "report/audit/audit.h"
#include "store/audit.sql.h"
#include "store/change.sql.h"
#include "store/events.sql.h"
#include "store/open.h"

enum {
    FILE_LIMIT = 16 << 20
};

spark_status cmd_audit_anchor(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *rows = NULL;

    TRY(events_attach(lab, false));
    TRY(read_transaction_begin(lab));
    TRY(db_anchor(lab, &rows));
    return json_give(json_array_get(rows, 0), &request->answer, &lab->error);
}

void anchors_free(struct anchors *kept)
{
    free(kept->list.items);
    integers_free(&kept->accepted);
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

static spark_status read_file(spark_lab *lab, const char *path, struct anchors *kept)
{
    AUTO_INPUT(input, path);
    AUTO_BUFFER(text);
    AUTO_STRINGS(words);

    TRY(lab_read_input(lab, path, FILE_LIMIT, &input.bytes));
    TRY(input_decode(&input, &text, &lab->error));
    /* So it may have been wrapped and quoted in a mail, or saved as JSON. */
    TRY(strings_split(&words, buffer_text(&text), " \t\n\"',>`", &lab->error));
    for (size_t i = 0; i < words.count; i++) {
        if (!streq(text_trim(words.items[i]), "sparklab-anchor"))
            continue;
        struct anchor anchor;
        if (i + 4 >= words.count || !after_prefix(words.items[i + 2], "lab=") ||
            !read_head(words.items[i + 3], "journal=", &anchor.journal) ||
            !read_head(text_trim(words.items[i + 4]), "events=", &anchor.events))
            return lab_fail(lab, BAD_FILE, "%s: anchor number %zu is cut short or damaged", path,
                            kept->list.count + 1);
        chain_copy_hash(anchor.lab_id, after_prefix(words.items[i + 2], "lab="));
        TRY(vector_add(&kept->list, &lab->error, anchor));
    }
    if (kept->list.count)
        return SPARK_OK;
    return lab_fail(lab, BAD_FILE, "%s holds no anchor; `sparklab audit anchor` prints one", path);
}

spark_status anchors_read(spark_lab *lab, const spark_option *options, struct anchors *kept)
{
    const char *path = option_text(options, "anchor");
    AUTO_STRINGS(texts);
    int64_t seq;

    TRY(option_values(options, "accept", ", ", &texts, &lab->error));
    EACH (text, &texts) {
        TRY(parse_number("entry", *text, 1, INT64_MAX, &seq, &lab->error));
        TRY(integers_add(&kept->accepted, seq, &lab->error));
    }
    return path ? read_file(lab, path, kept) : SPARK_OK;
}

static spark_status check_head(struct verification *run, const char *noun,
                               const struct chain_head *kept)
{
    AUTO_BUFFER(hash);

    TRY((streq(noun, "entry") ? db_entry_hash : db_event_hash)(run->lab, kept->number, &hash));
    if (!kept->number || streq(buffer_text(&hash), kept->hash))
        return SPARK_OK;
    if (!streq(buffer_text(&hash), "pruned"))
        return add_finding(run, "anchor", "%s %" PRId64 " %s", noun, kept->number,
                           hash.length ? "is not the anchor's: the chain was rebuilt"
                                       : "of the anchor is gone: the chain was cut off");
    lab_warn(run->lab,
             "the anchor's event %" PRId64 " has been pruned, so only its journal entry was"
             " compared; `sparklab audit log --action audit.prune` shows who pruned it",
             kept->number);
    return SPARK_OK;
}

/*
 * Anyone with root can change the retention, and append the entry for a pruning. So each is held to
 * the retention at the last anchor before it; later anchors prove nothing. What is gone cannot show
 * that it was old, so a person must look at each pruning of events that an anchor covers.
 */
static spark_status check_pruning(struct verification *run, const struct anchors *kept,
                                  const struct pruning_row *pruning)
{
    int64_t last_anchored = -1;
    bool is_covered = false;
    int64_t retention;

    EACH (anchor, &kept->list) {
        if (anchor->journal.number >= pruning->seq)
            continue;
        if (anchor->journal.number > last_anchored)
            last_anchored = anchor->journal.number;
        is_covered |= pruning->first_event <= anchor->events.number;
    }
    if (is_covered)
        lab_warn(run->lab,
                 "entry %" PRId64 " (%s, by %s) pruned events that an anchor covers: %s; check that"
                 " against the retention you expect",
                 pruning->seq, pruning->time, pruning->actor, pruning->what);
    if (last_anchored < 0 || integers_contain(&kept->accepted, pruning->seq))
        return SPARK_OK;
    TRY(db_retention_at(run->lab, last_anchored, &retention));
    if (retention > 0 && pruning->days_kept >= retention)
        return SPARK_OK;
    return add_finding(run, "anchor",
                       "entry %" PRId64 " pruned events that the retention at the anchor before it"
                       " would have kept; if that was meant, give --accept %" PRId64,
                       pruning->seq, pruning->seq);
}

spark_status verify_anchors(struct verification *run, const struct anchors *kept)
{
    AUTO(pruning_rows, prunings);
    AUTO(lab_row, lab);

    TRY(db_lab(run->lab, &lab));
    EACH (anchor, &kept->list) {
        if (!streq(lab.lab_id, anchor->lab_id)) {
            TRY(add_finding(run, "anchor", "the anchor is of lab %s, and these records are of %s",
                            anchor->lab_id, lab.found ? lab.lab_id : "none"));
            continue;
        }
        TRY(check_head(run, "entry", &anchor->journal));
        if (run->has_events)
            TRY(check_head(run, "event", &anchor->events));
    }
    if (run->has_events)
        TRY(db_prunings(run->lab, &prunings));
    /* One whose entry is gone is a finding already. */
    EACH (pruning, &prunings)
        if (pruning->actor)
            TRY(check_pruning(run, kept, pruning));
    return SPARK_OK;
}
