/* Files for the tests of the readers. */
#pragma once

#include "unit.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"

/* These fill `file` anew, and give it. */
static inline const struct input *input_bytes(struct input *file, const void *bytes, size_t length)
{
    input_free(file);
    file->name = "/test/file";
    buffer_add_bytes(&file->bytes, bytes, length);
    return file;
}

static inline const struct input *input_text(struct input *file, const char *text)
{
    return input_bytes(file, text, strlen(text));
}

static inline const struct input *input_path(struct input *file, const char *path)
{
    struct error error;

    input_free(file);
    file->name = path;
    assert_ok(file_read(path, 1 << 20, &file->bytes, &error));
    return file;
}

static inline const char *data_path(const char *folder, const char *name, char path[PATH_MAX])
{
    assert_non_null(getenv("TEST_DATA"));
    assert_true(snprintf(path, PATH_MAX, "%s/%s/%s", getenv("TEST_DATA"), folder, name) < PATH_MAX);
    return path;
}
