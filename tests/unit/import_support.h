/* Files for the tests of the readers. */
#pragma once

#include "unit.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

/* A file in memory, which lasts as long as the test program. */
struct scratch {
    int descriptor;
    char path[32];
};

static inline const char *scratch_bytes(struct scratch *file, const void *bytes, size_t length)
{
    if (!*file->path) {
        file->descriptor = memfd_create("scratch", 0);
        assert_true(snprintf(file->path, sizeof(file->path), "/dev/fd/%d", file->descriptor) > 0);
    }
    assert_int_equal(ftruncate(file->descriptor, 0), 0);
    assert_int_equal(pwrite(file->descriptor, bytes, length, 0), length);
    return file->path;
}

static inline const char *scratch_text(struct scratch *file, const char *text)
{
    return scratch_bytes(file, text, strlen(text));
}

static inline const char *data_path(const char *folder, const char *name, char path[PATH_MAX])
{
    assert_non_null(getenv("TEST_DATA"));
    assert_true(snprintf(path, PATH_MAX, "%s/%s/%s", getenv("TEST_DATA"), folder, name) < PATH_MAX);
    return path;
}
