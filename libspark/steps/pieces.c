/* A pass's own memory, and the texts and pieces of text in it. */
#include <inttypes.h>

#include "steps/plan.h"

void *plan_allocate(struct plan *plan, size_t count, size_t size)
{
    void *block = fields_allocate(&plan->memory, count, size);

    if (!block)
        PLAN_TRY(plan, fail_memory(plan->error));
    return block;
}

static char *copy_text(struct plan *plan, const char *text, size_t length)
{
    char *copy = plan_allocate(plan, length, 1);

    return copy ? memcpy(copy, text, length) : NULL;
}

const char *plan_keep(struct plan *plan, const struct buffer *text)
{
    const char *copy = copy_text(plan, buffer_text(text), text->length);

    PLAN_TRY(plan, buffer_check(text, plan->error));
    return copy ? copy : "";
}

const char *plan_number(struct plan *plan, int64_t number)
{
    return plan_text(plan, "%" PRId64, number);
}

static struct pieces split(struct plan *plan, const char *text, const char *separators,
                           bool keeps_empty)
{
    static const char *none[] = {NULL};
    size_t most = 1;

    for (const char *at = text; (at = strpbrk(at, separators)); at++)
        most++;

    char *rest = copy_text(plan, text, strlen(text));
    struct pieces pieces = {plan_allocate(plan, most, sizeof(char *)), 0};
    if (!rest || !pieces.items)
        return (struct pieces){none, 0};
    for (const char *piece; (piece = strsep(&rest, separators));)
        if (*piece || keeps_empty)
            pieces.items[pieces.count++] = piece;
    return pieces;
}

struct pieces plan_words(struct plan *plan, const char *text, const char *separators)
{
    return split(plan, text, separators, false);
}

struct pieces plan_columns(struct plan *plan, const char *text, char separator)
{
    return split(plan, text, (const char[]){separator, '\0'}, true);
}

struct pieces plan_lines(struct plan *plan, const char *text)
{
    struct pieces lines = split(plan, text, "\n", true);

    if (lines.count && !*lines.items[lines.count - 1])
        lines.items[--lines.count] = NULL;
    return lines;
}

const char *piece_at(struct pieces pieces, size_t index)
{
    return index < pieces.count ? pieces.items[index] : "";
}

int64_t reported_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits && digits <= 18 && (!text[digits] || streq(text + digits, "\n"))
               ? strtoll(text, NULL, 10)
               : -1;
}
