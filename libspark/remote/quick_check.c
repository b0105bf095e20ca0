#include "remote/quick_check.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/quote.h"

#define RARE_CODE_MARK "\n# A node that is in order needs nothing below.\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

void quick_check_free(struct glance *glance)
{
    for (size_t section = 0; section < GLANCE_SECTIONS; section++)
        buffer_free(&glance->code[section]);
    buffer_free(&glance->left_out);
    buffer_free(&glance->stand_ins);
    buffer_free(&glance->variables);
    buffer_free(&glance->listed_names);
    buffer_free(&glance->listing);
    buffer_free(&glance->digested_names);
    buffer_free(&glance->digests);
}

void quick_check_add(struct glance *glance, const struct glance *part)
{
    for (size_t section = 0; section < GLANCE_SECTIONS; section++) {
        buffer_add_buffer(&glance->code[section], &part->code[section]);
        glance->needs[section] |= part->needs[section];
    }
    buffer_add_buffer(&glance->stand_ins, &part->stand_ins);
    buffer_add_buffer(&glance->variables, &part->variables);
    buffer_add_buffer(&glance->listed_names, &part->listed_names);
    buffer_add_buffer(&glance->listing, &part->listing);
    buffer_add_buffer(&glance->digested_names, &part->digested_names);
    buffer_add_buffer(&glance->digests, &part->digests);
    glance->is_ruled_out |= part->is_ruled_out;
}

/* Without comments and indentation, so this code must have no text that spans lines. */
static void add_bare(struct buffer *out, const char *line, const char *end)
{
    for (const char *line_end; line < end; line = line_end + 1) {
        line += strspn(line, " ");
        line_end = strchrnul(line, '\n');
        if (line == line_end || *line == '#')
            continue;
        buffer_add_bytes(out, line, (size_t)(line_end - line));
        buffer_add_char(out, '\n');
    }
}

void quick_check_take_code(struct glance *glance, enum quick_check_section section,
                           const char *template)
{
    const char *rare = strstr(template, RARE_CODE_MARK);

    add_bare(&glance->code[section], template, rare ? rare : strchr(template, '\0'));
    for (; rare; rare = strchr(rare + 1, '\n')) {
        int length = (int)strspn(rare + 1, NAME_CHARACTERS);
        if (length && after_prefix(rare + 1 + length, "()"))
            buffer_printf(&glance->left_out, "%.*s ", length, rare + 1);
    }
}

static bool is_mentioned(const struct glance *glance, const char *name, size_t length)
{
    for (size_t section = 0; section < GLANCE_SECTIONS; section++)
        if (memmem(buffer_text(&glance->code[section]), glance->code[section].length, name, length))
            return true;
    return false;
}

void quick_check_close_code(struct glance *glance, const char *template)
{
    for (const char *name = buffer_text(&glance->left_out); *name;) {
        size_t length = strcspn(name, " ");
        if (is_mentioned(glance, name, length))
            buffer_printf(&glance->stand_ins, "%.*s() { needs_more; }\n", (int)length, name);
        name += length + 1;
    }
    glance->stand_ins.failed |= glance->left_out.failed;
    add_bare(&glance->stand_ins, template, strchr(template, '\0'));
}

static void add_name(struct buffer *names, const char *name)
{
    buffer_add(names, name);
    buffer_add_char(names, ' ');
}

void quick_check_expect_nothing(struct glance *glance, const char *path)
{
    add_name(&glance->listed_names, path);
}

void quick_check_expect(struct glance *glance, const char *name, mode_t mode, int64_t uid,
                        int64_t gid)
{
    add_name(&glance->listed_names, name);
    buffer_printf(&glance->listing, "%s %x %" PRId64 " %" PRId64 "\n", name, mode, uid, gid);
}

void quick_check_expect_digest(struct glance *glance, const char *path, const char *digest)
{
    add_name(&glance->digested_names, path);
    buffer_printf(&glance->digests, "%s  %s\n", digest, path);
}

static void assign(struct buffer *out, const char *name, const struct buffer *value)
{
    out->failed |= value->failed;
    quote_assignment(out, name, buffer_text(value));
}

spark_status quick_check_render(const struct glance *glance, size_t script_size, struct buffer *out,
                                struct error *error)
{
    char listing_digest[DIGEST_TEXT_SIZE];

    TRY(digest_buffer(&glance->listing, listing_digest, error));
    /* The whole script follows on standard input, which the first template gives up. */
    buffer_add(out, "exec 4<&0\n");
    buffer_add_buffer(out, &glance->code[GLANCE_ALWAYS]);
    buffer_add_buffer(out, &glance->stand_ins);
    for (size_t section = GLANCE_ALWAYS + 1; section < GLANCE_SECTIONS; section++)
        if (glance->needs[section])
            buffer_add_buffer(out, &glance->code[section]);
    buffer_add_buffer(out, &glance->variables);
    assign(out, "listed_names", &glance->listed_names);
    assign(out, "digested_names", &glance->digested_names);
    assign(out, "wanted_digests", &glance->digests);
    quote_assignment(out, "listing_digest", listing_digest);
    buffer_printf(out, "script_size=%zu\nglance || eval \"$script\"\n", script_size);
    return buffer_check(out, error);
}
