/* Each line is "PATH SECURITY CLIENT,rw,UID,GID...". The last two are the state, and a digest. */
#include "plan/rule_record.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/quote.h"
#include "steps/facts.h"

#define CONFIRMED "confirmed"

spark_status rule_record_write(const shares *list, enum record_state state, struct buffer *out,
                               struct error *error)
{
    char digest[DIGEST_TEXT_SIZE];

    EACH (share, list) {
        quote_exports(out, share->path);
        buffer_printf(out, " %s", share->security);
        EACH (client, &share->clients)
            buffer_printf(out, " %s,%s,%" PRId64 ",%" PRId64, client->address,
                          client->writable ? "rw" : "ro", client->squash_uid, client->squash_gid);
        buffer_add_char(out, '\n');
    }
    buffer_add(out, state == RECORD_CONFIRMED ? CONFIRMED "\n" : "open\n");
    TRY(digest_buffer(out, digest, error));
    buffer_printf(out, "%s\n", digest);
    return buffer_check(out, error);
}

static bool is_whole(struct plan *plan, struct pieces lines)
{
    char digest[DIGEST_TEXT_SIZE] = "";
    AUTO_BUFFER(body);

    for (size_t i = 0; i + 1 < lines.count; i++)
        buffer_printf(&body, "%s\n", lines.items[i]);
    PLAN_TRY(plan, digest_buffer(&body, digest, plan->error));
    return lines.count >= 2 && streq(lines.items[lines.count - 1], digest);
}

static void read_line(struct plan *plan, const char *line, shares *list)
{
    struct pieces words = plan_words(plan, line, " ,");
    const char *path = without_octal_escapes(plan, piece_at(words, 0));

    for (size_t i = 2; i + 3 < words.count; i += 4) {
        const char **fields_of_rule = words.items + i;
        struct client client = {fields_of_rule[0], streq(fields_of_rule[1], "rw"),
                                reported_number(fields_of_rule[2]),
                                reported_number(fields_of_rule[3])};
        PLAN_TRY(plan, shares_add_rule(list, path, words.items[1], client, plan->error));
    }
}

enum record_state rule_record_read(struct plan *plan, const char *text, shares *list)
{
    struct pieces lines = plan_lines(plan, text);

    if (!is_whole(plan, lines))
        return RECORD_NONE;
    for (size_t i = 0; i + 2 < lines.count; i++)
        read_line(plan, lines.items[i], list);
    shares_sort(list);
    return streq(lines.items[lines.count - 2], CONFIRMED) ? RECORD_CONFIRMED : RECORD_OPEN;
}
