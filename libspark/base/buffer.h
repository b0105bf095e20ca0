/*
 * A growing string. An allocation failure sticks, so that a run of appends needs one check at its
 * end. Memory is wiped when it is released, as buffers carry scripts with password hashes.
 */
#pragma once

#include <stdarg.h>

#include "base/error.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_add_number(struct buffer *buffer, int64_t number);
/* Appends another buffer, and with it that buffer's failure. */
void buffer_add_buffer(struct buffer *buffer, const struct buffer *other);
/* Appends an item of a list: after the separator, unless the buffer is empty. */
void buffer_add_item(struct buffer *buffer, const char *separator, const char *item);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_free(struct buffer *buffer);

/* The content, always terminated and never NULL. */
const char *buffer_text(const struct buffer *buffer);
spark_status buffer_check(const struct buffer *buffer, struct error *error);
/* Hands the content to the caller to free, and empties the buffer. NULL when memory ran out. */
char *buffer_take(struct buffer *buffer);

#define AUTO_BUFFER(name) CLEANUP(buffer_free) struct buffer name = {0}
