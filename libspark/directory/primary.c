/* A group does not list the people whose primary group it is; their own entries name it. */
#include <inttypes.h>
#include <stdio.h>

#include "directory/reading.h"

struct primary_search {
    struct reading *reading;
    VECTOR(integers) claims; /* each the groups that have one gid, or one SID */
    struct lookup_table by_key;
    strings terms;
};

static void primary_search_free(struct primary_search *search)
{
    EACH (claim, &search->claims)
        integers_free(claim);
    free(search->claims.items);
    lookup_table_free(&search->by_key);
    strings_free(&search->terms);
}

static const char *gid_text(int64_t gid, char text[SID_TEXT_SIZE])
{
    (void)snprintf(text, SID_TEXT_SIZE, "%" PRId64, gid);
    return text;
}

/* People whose attribute has the number, and who prove to have the key, belong to the group. */
static spark_status add_claim(struct primary_search *search, int64_t group, const char *key,
                              const char *attribute, const char *number, struct error *error)
{
    int64_t index = (int64_t)search->claims.count;

    if (!lookup_table_find(&search->by_key, key, &index)) {
        TRY(vector_add(&search->claims, error, (integers){0}));
        TRY(lookup_table_set(&search->by_key, key, index, error));
        TRY(strings_addf(&search->terms, error, "(%s=%s)", attribute, number));
    }
    return integers_add(&search->claims.items[index], group, error);
}

static spark_status join_groups(const struct primary_search *search, const char *key,
                                int64_t person, struct error *error)
{
    int64_t index;

    if (lookup_table_find(&search->by_key, key, &index))
        EACH (group, &search->claims.items[index])
            TRY(integers_add(&search->reading->records.items[*group].group->members, person,
                             error));
    return SPARK_OK;
}

static spark_status take_person(const struct entry *entry, void *data, struct error *error)
{
    const struct primary_search *search = data;
    char key[SID_TEXT_SIZE];
    int64_t record;
    int64_t gid;

    TRY(reading_take(search->reading, entry, &record, error));
    if (search->reading->records.items[record].kind != RECORD_PERSON)
        return SPARK_OK;
    if (entry_number(entry, search->reading->directory->schema.gid, &gid))
        TRY(join_groups(search, gid_text(gid, key), record, error));
    return primary_group_sid(entry, key) ? join_groups(search, key, record, error) : SPARK_OK;
}

spark_status add_primary_members(struct reading *reading, const integers *groups,
                                 struct error *error)
{
    CLEANUP(primary_search_free) struct primary_search primary = {.reading = reading};
    const struct schema *schema = &reading->directory->schema;
    struct search search = reading_search(reading);
    char gid[SID_TEXT_SIZE];
    AUTO_BUFFER(filter);

    EACH (number, groups) {
        const struct group_record *group = reading->records.items[*number].group;
        if (group->gid >= 0)
            TRY(add_claim(&primary, *number, gid_text(group->gid, gid), schema->gid, gid, error));
        if (*group->sid)
            TRY(add_claim(&primary, *number, group->sid, "primaryGroupID",
                          strrchr(group->sid, '-') + 1, error));
    }
    /* The groups have the gid too, and are not wanted again. */
    buffer_printf(&filter, "(%s=*)", schema->login);
    TRY(buffer_check(&filter, error));
    search.filter = schema->is_ad ? schema->person_filter : filter.data;
    search.each = take_person;
    search.data = &primary;
    return search_each_broad(reading->directory, &search, &primary.terms, error);
}
