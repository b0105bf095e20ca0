#include "directory/search_result.h"

#include "base/quote.h"
#include "directory/lookup_table.h"

struct search_result_index {
    struct lookup_table people; /* from id to position */
    struct lookup_table problems;
    struct lookup_table unusable;
};

static spark_status need_index(struct search_result *result, struct error *error)
{
    if (!result->index)
        result->index = calloc(1, sizeof(*result->index));
    return result->index ? SPARK_OK : fail_memory(error);
}

static spark_status add_once(strings *list, struct lookup_table *seen, const char *text,
                             struct error *error)
{
    if (lookup_table_find(seen, text, NULL))
        return SPARK_OK;
    TRY(lookup_table_set(seen, text, 0, error));
    return strings_add(list, text, error);
}

spark_status search_result_report(struct search_result *result, struct error *error,
                                  const char *format, ...)
{
    AUTO_BUFFER(raw);
    AUTO_BUFFER(line);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    TRY(buffer_check(&raw, error));
    quote_terminal(&line, buffer_text(&raw));
    TRY(buffer_check(&line, error));
    TRY(need_index(result, error));
    return add_once(&result->problems, &result->index->problems, buffer_text(&line), error);
}

spark_status search_result_mark_unusable(struct search_result *result, const char *id,
                                         struct error *error)
{
    TRY(need_index(result, error));
    return id ? add_once(&result->unusable, &result->index->unusable, id, error) : SPARK_OK;
}

spark_status search_result_admit(struct search_result *result, const char *dn,
                                 struct candidate *candidate, int64_t *position,
                                 struct error *error)
{
    struct person *person = &candidate->person;
    int64_t known;

    *position = PERSON_NOT_FOUND;
    TRY(need_index(result, error));
    if (candidate->flaw) {
        /* The unusable keep what they have, which a disabled account must not. */
        if (!person->disabled)
            TRY(search_result_mark_unusable(result, person->id, error));
        else if (person->id)
            TRY(strings_add(&result->disabled, person->id, error));
        return search_result_report(result, error, "passed over %s: %s", dn, candidate->flaw);
    }
    if (lookup_table_find(&result->index->people, person->id, &known)) {
        const char *login = result->people.items[known].login;
        if (!streq(login, person->login))
            return search_result_report(result, error, "passed over %s: it has the same id as %s",
                                        dn, login);
        *position = known;
        return SPARK_OK;
    }
    if (candidate->has_bad_key)
        TRY(search_result_report(result, error,
                                 "passed over an SSH key of %s: it is not a whole public key",
                                 person->login));

    struct person *slot = vector_push(&result->people);
    if (!slot)
        return fail_memory(error);
    *slot = *person;
    *person = (struct person){0};
    *position = (int64_t)result->people.count - 1;
    return lookup_table_set(&result->index->people, slot->id, *position, error);
}

const struct person *search_result_find(const struct search_result *result, const char *id)
{
    int64_t position;

    return result->index && lookup_table_find(&result->index->people, id, &position)
               ? &result->people.items[position]
               : NULL;
}

void search_result_free(struct search_result *result)
{
    EACH (person, &result->people)
        person_free(person);
    free(result->people.items);
    strings_free(&result->problems);
    strings_free(&result->unusable);
    strings_free(&result->disabled);
    if (result->index) {
        lookup_table_free(&result->index->people);
        lookup_table_free(&result->index->problems);
        lookup_table_free(&result->index->unusable);
        free(result->index);
    }
    *result = (struct search_result){0};
}
