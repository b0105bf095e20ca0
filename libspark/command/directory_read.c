#include "command/directory_read.h"

#include "command/unchanged.h"
#include "store/change.h"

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
    return db_run(lab, "INSERT INTO counters VALUES ('directory_answer', 1)"
                       " ON CONFLICT DO UPDATE SET highest = highest + 1");
}

struct answer_mark answer_mark(const spark_lab *lab)
{
    return (struct answer_mark){change_is_open(lab), json_array_size(lab->change.entries)};
}

bool answer_undo(spark_lab *lab, const struct answer_mark *mark)
{
    json_t *entries = lab->change.entries;

    if (mark->was_open)
        return false;
    change_undo(lab);
    for (size_t count = json_array_size(entries); count > mark->entries; count--)
        (void)json_array_remove(entries, count - 1); /* fails only for a bad index */
    lab->effects.failure = (struct error){0};
    return true;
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
        TRY(db_record(lab, "user.set",
                      "UPDATE users SET disabled = 1 WHERE directory_id = ? AND NOT disabled"
                      " RETURNING login, 'disabled in the directory'",
                      *id));
    return SPARK_OK;
}

spark_status answer_end(spark_lab *lab, const struct answer_mark *mark, const strings *disabled,
                        spark_status status)
{
    const struct error refusal = lab->error;
    int64_t is_due = 0;
    int64_t version;

    if (status == SPARK_OK)
        EACH (id, disabled)
            TRY(strings_add(&lab->effects.disabled, *id, &lab->error));
    if (status != SPARK_REFUSED || !disabled->count || !answer_undo(lab, mark))
        return status;
    for (size_t i = 0; i < disabled->count && !is_due; i++)
        TRY(db_integer(lab, &is_due, "SELECT NOT disabled FROM users WHERE directory_id = ?",
                       disabled->items[i]));
    if (!is_due)
        return status;
    TRY(change_start(lab));
    TRY(db_integer(lab, &version, VERSION_QUERY));
    TRY(answer_start(lab, version, NULL));
    TRY(answer_suspend(lab, disabled));
    lab->effects.must_go_through = true;
    lab->error = refusal;
    effects_add_failure(&lab->effects, &lab->error);
    return SPARK_OK;
}

spark_status answer_outlast_refusal(spark_lab *lab)
{
    struct change *change = &lab->change;
    const struct answer_mark mark = {.entries = change->redo.first_expiry};

    /* These are not undone with the transaction. */
    if (change->saved_keys.count || lab->effects.hosts_to_clean.count)
        return SPARK_REFUSED;
    TRY(answer_end(lab, &mark, &lab->effects.disabled, SPARK_REFUSED));
    error_set(&lab->effects.failure, lab->effects.failure.reason,
              "apart from suspending disabled accounts, %s", lab->effects.failure.message);
    return SPARK_OK;
}
