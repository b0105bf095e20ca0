#include "steps/step.h"

#include "base/quote.h"

spark_status fields_add(fields *list, const void *bytes, size_t length, struct error *error)
{
    struct field *field = vector_push(list);

    if (!field || !(field->text = malloc(length + 1)))
        return fail_memory(error);
    memcpy(field->text, bytes, length);
    field->text[length] = '\0';
    field->length = length;
    return SPARK_OK;
}

void *fields_allocate(fields *list, size_t count, size_t size)
{
    struct field *block = vector_push(list);

    if (!block || !(block->text = calloc(count + 1, size)))
        return NULL;
    block->length = count * size;
    return block->text;
}

const char *field_at(const fields *list, size_t index)
{
    return index < list->count && list->items[index].text ? list->items[index].text : "";
}

void fields_free(fields *list)
{
    EACH (field, list) {
        if (field->text)
            explicit_bzero(field->text, field->length);
        free(field->text);
    }
    free(list->items);
    *list = (fields){0};
}

void step_free(struct step *step)
{
    fields_free(&step->words);
    fields_free(&step->answer);
}

void steps_free(steps *list)
{
    EACH (step, list) {
        step_free(*step);
        free(*step);
    }
    free(list->items);
    *list = (steps){0};
}

void step_describe(const struct step *step, struct buffer *out)
{
    buffer_add(out, step->type);
    EACH (word, &step->words) {
        if (word->is_content || !word->length)
            continue;
        buffer_add_char(out, ' ');
        quote_terminal(out, word->text);
    }
}
