#include "directory/census.h"

#include "base/quote.h"
#include "directory/lookup_table.h"

struct census_index {
    struct lookup_table people; /* from id to position */
    struct lookup_table problems;
    struct lookup_table unusable;
};

static spark_status need_index(struct census *census, struct error *error)
{
    if (!census->index)
        census->index = calloc(1, sizeof(*census->index));
    return census->index ? SPARK_OK : fail_memory(error);
}

static spark_status add_once(strings *list, struct lookup_table *seen, const char *text,
                             struct error *error)
{
    if (lookup_table_find(seen, text, NULL))
        return SPARK_OK;
    TRY(lookup_table_set(seen, text, 0, error));
    return strings_add(list, text, error);
}

spark_status census_report(struct census *census, struct error *error, const char *format, ...)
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
    TRY(need_index(census, error));
    return add_once(&census->problems, &census->index->problems, buffer_text(&line), error);
}

spark_status census_mark_unusable(struct census *census, const char *id, struct error *error)
{
    TRY(need_index(census, error));
    return id ? add_once(&census->unusable, &census->index->unusable, id, error) : SPARK_OK;
}

spark_status census_admit(struct census *census, const char *dn, struct candidate *candidate,
                          int64_t *position, struct error *error)
{
    struct person *person = &candidate->person;
    int64_t known;

    *position = PERSON_NOT_FOUND;
    TRY(need_index(census, error));
    if (candidate->flaw) {
        /* The unusable keep what they have, which a disabled account must not. */
        if (!person->disabled)
            TRY(census_mark_unusable(census, person->id, error));
        else if (person->id)
            TRY(strings_add(&census->disabled, person->id, error));
        return census_report(census, error, "passed over %s: %s", dn, candidate->flaw);
    }
    if (lookup_table_find(&census->index->people, person->id, &known)) {
        const char *login = census->people.items[known].login;
        if (!streq(login, person->login))
            return census_report(census, error, "passed over %s: it has the same id as %s", dn,
                                 login);
        *position = known;
        return SPARK_OK;
    }
    if (candidate->has_bad_key)
        TRY(census_report(census, error,
                          "passed over an SSH key of %s: it is not a whole public key",
                          person->login));

    struct person *slot = vector_push(&census->people);
    if (!slot)
        return fail_memory(error);
    *slot = *person;
    *person = (struct person){0};
    *position = (int64_t)census->people.count - 1;
    return lookup_table_set(&census->index->people, slot->id, *position, error);
}

const struct person *census_find(const struct census *census, const char *id)
{
    int64_t position;

    return census->index && lookup_table_find(&census->index->people, id, &position)
               ? &census->people.items[position]
               : NULL;
}

void census_free(struct census *census)
{
    EACH (person, &census->people)
        person_free(person);
    free(census->people.items);
    strings_free(&census->problems);
    strings_free(&census->unusable);
    strings_free(&census->disabled);
    if (census->index) {
        lookup_table_free(&census->index->people);
        lookup_table_free(&census->index->problems);
        lookup_table_free(&census->index->unusable);
        free(census->index);
    }
    *census = (struct census){0};
}
