#include "command/directory_read.h"

#include "apply/commit.h"
#include "command/unchanged.h"
#include "store/change.h"
#include "store/commit.sql.h"

#define VERSION_QUERY "SELECT highest FROM counters WHERE name = 'directory_answer'"

spark_status answer_open(spark_lab *lab, struct directory **directory, int64_t *version)
{
    AUTO(rows, rows);

    TRY(db_integer(lab, version, VERSION_QUERY));
    TRY(directory_open(lab->settings, directory, &lab->error));
    directory_set_time(*directory, lab->now);
    TRY(db_query(lab, &rows,
                 "SELECT directory_id, login, disabled, EXISTS (SELECT 1 FROM ssh_keys"
                 " WHERE user_id = u.id AND source = 'directory'), email != '', gid != uid"
                 " FROM users u WHERE +directory_id NOTNULL"));
    while (rows_next(&rows)) {
        struct known_person person = {
            .disabled = rows_integer(&rows, 2),
            .has_keys = rows_integer(&rows, 3),
            .has_email = rows_integer(&rows, 4),
            .has_group = rows_integer(&rows, 5),
        };
        strncpy(person.login, rows_text(&rows, 1), LOGIN_LIMIT);
        TRY(directory_remember(*directory, rows_text(&rows, 0), &person, &lab->error));
    }
    return rows.status;
}

spark_status answer_start(spark_lab *lab, int64_t version, const struct search_result *census)
{
    int64_t latest;
    bool differs = true;

    TRY(change_start(lab));
    if (!lab_has_directory(lab))
        return SPARK_OK;
    TRY(db_integer(lab, &latest, VERSION_QUERY));
    if (latest != version && census)
        TRY(people_find_difference(lab, census, &differs));
    if (latest != version && differs)
        return lab_fail(
            lab, SPARK_REFUSED,
            "another command has read the directory meanwhile, so this answer may be out of date and is not recorded; run this again");
    return db_directory_answer_count(lab);
}

spark_status answer_list_disabled(spark_lab *lab, const struct search_result *census, strings *ids)
{
    EACH (person, &census->people)
        if (person->disabled)
            TRY(strings_add(ids, person->id, &lab->error));
    EACH (id, &census->disabled)
        TRY(strings_add(ids, *id, &lab->error));
    return SPARK_OK;
}

spark_status answer_suspend(spark_lab *lab, const strings *ids)
{
    EACH (id, ids)
        TRY(db_user_disable(lab, *id));
    return SPARK_OK;
}
