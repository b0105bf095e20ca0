#include "command/unchanged.h"

#include "store/db.h"

enum {
    LARGE_CENSUS = 200
};

bool census_is_large(const struct search_result *census)
{
    return census->people.count >= LARGE_CENSUS;
}

spark_status people_find_absent(spark_lab *lab, const struct search_result *census, integers *ids)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows, "SELECT id, directory_id FROM users WHERE directory_id NOTNULL"));
    while (rows_next(&rows))
        if (!rows_text(&rows, 1) || !search_result_find(census, rows_text(&rows, 1)))
            TRY(integers_add(ids, rows_integer(&rows, 0), &lab->error));
    return rows.status;
}

static bool agrees(const struct rows *user, const struct person *person)
{
    const char *recorded_keys = rows_text(user, 8);
    AUTO_BUFFER(keys);

    strings_join(&person->ssh_keys, "\n", &keys);
    return streq(rows_text(user, 2), person->login) && rows_integer(user, 3) == person->uid &&
           rows_integer(user, 4) == person->gid && streq(rows_text(user, 5), person->name) &&
           streq(rows_text(user, 6), person->email) && rows_integer(user, 7) == person->disabled &&
           !keys.failed && streq(recorded_keys ? recorded_keys : "", buffer_text(&keys));
}

#define USERS_TO_COMPARE                                                                           \
    "SELECT id, directory_id, login, uid, gid, name, email, disabled,"                             \
    " (SELECT group_concat(public_key, char(10)) FROM ssh_keys"                                    \
    "  WHERE user_id = u.id AND source = 'directory') FROM users u WHERE +directory_id NOTNULL"

spark_status people_find_difference(spark_lab *lab, const struct search_result *census,
                                    bool *differs)
{
    AUTO(rows, rows);

    *differs = false;
    TRY(db_query(lab, &rows, USERS_TO_COMPARE));
    while (rows_next(&rows)) {
        const struct person *person = search_result_find(census, rows_text(&rows, 1));
        *differs |= person && !agrees(&rows, person);
    }
    return rows.status;
}

spark_status people_find_unchanged(spark_lab *lab, const struct search_result *census,
                                   integers *ids)
{
    AUTO(rows, rows);

    for (size_t i = 0; i < census->people.count; i++)
        TRY(integers_add(ids, 0, &lab->error));
    if (!census_is_large(census))
        return SPARK_OK;
    TRY(db_query(lab, &rows,
                 USERS_TO_COMPARE " AND directory_id NOT IN (SELECT directory_id FROM conflicts)"));
    while (rows_next(&rows)) {
        const struct person *person = search_result_find(census, rows_text(&rows, 1));
        if (person && agrees(&rows, person))
            ids->items[person - census->people.items] = rows_integer(&rows, 0);
    }
    return rows.status;
}
