#include "store/redo.h"

#include <sqlite3.h>

#include "store/change.h"
#include "store/sql.h"

struct redo_step {
    struct sql_value *statement; /* with its own copy of each text */
    bool is_whole;               /* it was read to its end */
    size_t rows;
    uint64_t digest;
};

void redo_free(struct change *change)
{
    EACH (step, &change->redo) {
        for (struct sql_value *value = step->statement; value && value->type != SQL_END; value++)
            free((char *)value->text);
        free(step->statement);
    }
    free(change->redo.items);
    memset(&change->redo, 0, sizeof(change->redo));
}

/* What expired, and what is derived from the command, is worked out anew. */
static bool is_keeping(const struct change *change)
{
    return change->state == CHANGE_OPEN && change->call_is_change && !change->is_never_redone &&
           change->first_derived_entry == SIZE_MAX;
}

spark_status redo_keep(spark_lab *lab, const struct sql_value *statement, bool only_reads,
                       size_t *step)
{
    size_t count = 0;

    *step = 0;
    if (!is_keeping(&lab->change))
        return SPARK_OK;
    /* A reading of the records as of this transaction's time means nothing at another. */
    for (; statement[count].type != SQL_END; count++)
        if (only_reads && statement[count].integer == lab->now)
            return SPARK_OK;

    struct redo_step *kept = vector_push(&lab->change.redo);
    if (!kept || !(kept->statement = calloc(count + 1, sizeof(*statement))))
        return fail_memory(&lab->error);
    for (size_t i = 0; i < count; i++) {
        kept->statement[i] = statement[i];
        if (statement[i].text && !(kept->statement[i].text = strdup(statement[i].text)))
            return fail_memory(&lab->error);
    }
    *step = lab->change.redo.count;
    return SPARK_OK;
}

/* FNV-1a. It only has to notice another administrator's command. */
static void add_bytes(uint64_t *digest, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *digest = (*digest ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
}

void redo_note_row(const struct rows *rows, bool is_end)
{
    const struct change *change = &rows->lab->change;

    if (!rows->step || rows->step > change->redo.count)
        return;

    struct redo_step *step = &change->redo.items[rows->step - 1];
    step->is_whole = is_end;
    if (is_end)
        return;
    step->rows++;
    for (int column = 0; column < sqlite3_column_count(rows->statement); column++) {
        int type = sqlite3_column_type(rows->statement, column);
        const char *text = type == SQLITE_TEXT ? rows_text(rows, column) : NULL;
        int64_t number = type == SQLITE_INTEGER ? rows_integer(rows, column) : 0;
        add_bytes(&step->digest, &type, sizeof(type));
        if (text)
            add_bytes(&step->digest, text, strlen(text) + 1);
        else if (number != rows->lab->now)
            add_bytes(&step->digest, &number, sizeof(number));
    }
}

static spark_status repeat(spark_lab *lab, const struct redo_step *step)
{
    const struct change *change = &lab->change;
    AUTO(rows, rows);

    size_t position = change->redo.count;
    TRY(sql_query(lab, &rows, step->statement));
    for (size_t row = 0; (step->is_whole || row < step->rows) && rows_next(&rows);)
        row++;
    TRY(rows.status);
    if (position < change->redo.count && change->redo.items[position].rows == step->rows &&
        change->redo.items[position].digest == step->digest)
        return SPARK_OK;
    return lab_fail(
        lab, BUSY,
        "nothing was changed, since the records that this rests on have changed meanwhile; run it again");
}

spark_status change_redo(spark_lab *lab)
{
    struct change *change = &lab->change;
    CLEANUP(redo_free) struct change before = *change;
    json_auto_t *entries = json_copy(change->entries);

    memset(&change->redo, 0, sizeof(change->redo));
    change_discard(lab);
    TRY(change_begin(lab));
    EACH (step, &before.redo)
        TRY(repeat(lab, step));
    for (size_t i = before.first_own_entry; i < before.first_derived_entry; i++)
        TRY(json_push(change->entries, json_incref(json_array_get(entries, i)), &lab->error));
    return SPARK_OK;
}
