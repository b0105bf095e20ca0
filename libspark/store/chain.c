#include "store/chain.h"

#include <sqlite3.h>

#include "store/sql.h"

static void add_field(struct buffer *link, const char *bytes, size_t length)
{
    if (!bytes) {
        buffer_add_char(link, '-');
        return;
    }
    buffer_add_number(link, (int64_t)length);
    buffer_add_char(link, ':');
    buffer_add_bytes(link, bytes, length);
}

void chain_add_text(struct buffer *link, const char *text)
{
    add_field(link, text, text ? strlen(text) : 0);
}

void chain_add_number(struct buffer *link, int64_t number)
{
    int64_t length = number < 0 ? 2 : 1;

    for (int64_t rest = number / 10; rest; rest /= 10)
        length++;
    buffer_add_number(link, length);
    buffer_add_char(link, ':');
    buffer_add_number(link, number);
}

void chain_add_columns(struct buffer *link, const struct rows *rows, int count)
{
    for (int column = 0; column < count; column++) {
        /* By its stored length, so that nothing can hide behind a NUL. */
        const char *bytes = rows_text(rows, column);
        add_field(link, bytes, (size_t)sqlite3_column_bytes(rows->statement, column));
    }
}

void chain_copy_hash(char hash[DIGEST_TEXT_SIZE], const char *text)
{
    size_t length = text ? strnlen(text, DIGEST_TEXT_SIZE - 1) : 0;

    memcpy(hash, text ? text : "", length);
    hash[length] = '\0';
}
