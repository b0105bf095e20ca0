#include "base/buffer.h"

#include <stdio.h>

static void release(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->length);
    free(buffer->data);
}

static bool reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->failed || extra > SIZE_MAX / 4 - buffer->length) {
        buffer->failed = true;
        return false;
    }
    if (buffer->data && buffer->length + extra < buffer->capacity)
        return true;

    size_t capacity = buffer->capacity ? buffer->capacity : 64;
    while (capacity <= buffer->length + extra)
        capacity *= 2;
    char *data = malloc(capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    memcpy(data, buffer_text(buffer), buffer->length + 1);
    release(buffer);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length)
{
    if (!reserve(buffer, length))
        return;
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
    buffer_add_bytes(buffer, &character, 1);
}

void buffer_add_number(struct buffer *buffer, int64_t number)
{
    char digits[24];
    size_t start = sizeof(digits);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        digits[--start] = '-';
    buffer_add_bytes(buffer, digits + start, sizeof(digits) - start);
}

void buffer_add_buffer(struct buffer *buffer, const struct buffer *other)
{
    buffer->failed |= other->failed;
    buffer_add_bytes(buffer, other->data, other->length);
}

void buffer_add_item(struct buffer *buffer, const char *separator, const char *item)
{
    if (buffer->length)
        buffer_add(buffer, separator);
    buffer_add(buffer, item);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list measuring;

    va_copy(measuring, arguments);
    int length = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);
    if (length < 0 || !reserve(buffer, (size_t)length) ||
        vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments) < 0) {
        buffer->failed = true;
        return;
    }
    buffer->length += (size_t)length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length >= buffer->length)
        return;
    explicit_bzero(buffer->data + length, buffer->length - length);
    buffer->length = length;
}

void buffer_free(struct buffer *buffer)
{
    release(buffer);
    *buffer = (struct buffer){0};
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

spark_status buffer_check(const struct buffer *buffer, struct error *error)
{
    return buffer->failed ? fail_memory(error) : SPARK_OK;
}

char *buffer_take(struct buffer *buffer)
{
    char *text = reserve(buffer, 0) ? TAKE(buffer->data) : NULL;

    buffer_free(buffer);
    return text;
}
