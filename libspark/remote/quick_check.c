#include "remote/quick_check.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/quote.h"

#define RARE_CODE_MARK "\n# A node that is in order needs nothing below.\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

void quick_check_free(struct quick_check *check)
{
    for (size_t section = 0; section < QUICK_CHECK_SECTIONS; section++)
        buffer_free(&check->code[section]);
    buffer_free(&check->left_out);
    buffer_free(&check->stand_ins);
    buffer_free(&check->variables);
    buffer_free(&check->listed_names);
    buffer_free(&check->listing);
    buffer_free(&check->digested_names);
    buffer_free(&check->digests);
}

void quick_check_add(struct quick_check *check, const struct quick_check *part)
{
    for (size_t section = 0; section < QUICK_CHECK_SECTIONS; section++) {
        buffer_add_buffer(&check->code[section], &part->code[section]);
        check->needs[section] |= part->needs[section];
    }
    buffer_add_buffer(&check->stand_ins, &part->stand_ins);
    buffer_add_buffer(&check->variables, &part->variables);
    buffer_add_buffer(&check->listed_names, &part->listed_names);
    buffer_add_buffer(&check->listing, &part->listing);
    buffer_add_buffer(&check->digested_names, &part->digested_names);
    buffer_add_buffer(&check->digests, &part->digests);
    check->is_ruled_out |= part->is_ruled_out;
}

/* Without comments and indentation, so this code must have no text that spans lines. */
static void add_bare(struct buffer *out, const char *line, const char *end)
{
    for (const char *line_end; line < end; line = line_end + 1) {
        line += strspn(line, " ");
        line_end = strchrnul(line, '\n');
        if (line != line_end && *line != '#')
            buffer_printf(out, "%.*s\n", (int)(line_end - line), line);
    }
}

void quick_check_take_code(struct quick_check *check, enum quick_check_section section,
                           const char *template)
{
    const char *rare = strstr(template, RARE_CODE_MARK);

    add_bare(&check->code[section], template, rare ? rare : strchr(template, '\0'));
    for (; rare; rare = strchr(rare + 1, '\n')) {
        int length = (int)strspn(rare + 1, NAME_CHARACTERS);
        if (length && after_prefix(rare + 1 + length, "()"))
            buffer_printf(&check->left_out, "%.*s ", length, rare + 1);
    }
}

static bool is_mentioned(const struct quick_check *check, const char *name, size_t length)
{
    for (size_t section = 0; section < QUICK_CHECK_SECTIONS; section++)
        if (memmem(buffer_text(&check->code[section]), check->code[section].length, name, length))
            return true;
    return false;
}

void quick_check_close_code(struct quick_check *check, const char *template)
{
    for (const char *name = buffer_text(&check->left_out); *name;) {
        size_t length = strcspn(name, " ");
        if (is_mentioned(check, name, length))
            buffer_printf(&check->stand_ins, "%.*s() { needs_more; }\n", (int)length, name);
        name += length + 1;
    }
    check->stand_ins.failed |= check->left_out.failed;
    add_bare(&check->stand_ins, template, strchr(template, '\0'));
}

void quick_check_expect(struct quick_check *check, const char *name, mode_t mode, int64_t uid,
                        int64_t gid)
{
    buffer_printf(&check->listed_names, "%s ", name);
    buffer_printf(&check->listing, "%s %x %" PRId64 " %" PRId64 "\n", name, mode, uid, gid);
}

spark_status quick_check_render(const struct quick_check *check, size_t script_size,
                                struct buffer *out, struct error *error)
{
    char listing_digest[DIGEST_TEXT_SIZE];

    TRY(digest_buffer(&check->listing, listing_digest, error));
    /* The whole script follows on standard input, which the first template gives up. */
    buffer_add(out, "exec 4<&0\n");
    buffer_add_buffer(out, &check->code[QUICK_CHECK_ALWAYS]);
    buffer_add_buffer(out, &check->stand_ins);
    for (size_t section = QUICK_CHECK_ALWAYS + 1; section < QUICK_CHECK_SECTIONS; section++)
        if (check->needs[section])
            buffer_add_buffer(out, &check->code[section]);
    buffer_add_buffer(out, &check->variables);
    quote_assignment(out, "listed_names", buffer_text(&check->listed_names));
    quote_assignment(out, "digested_names", buffer_text(&check->digested_names));
    quote_assignment(out, "wanted_digests", buffer_text(&check->digests));
    out->failed |=
        check->listed_names.failed || check->digested_names.failed || check->digests.failed;
    quote_assignment(out, "listing_digest", listing_digest);
    buffer_printf(out, "script_size=%zu\nquick_check || eval \"$script\"\n", script_size);
    return buffer_check(out, error);
}
