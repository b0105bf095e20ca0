/* Whole files on the machine that sparklab runs on. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Appends a file, or standard input for "-". One that is missing or too large is SPARK_INVALID. */
MUST_USE spark_status file_read(const char *path, size_t limit, struct buffer *out,
                                struct error *error);
/* text_decode() for the bytes of the file of this name. */
MUST_USE spark_status file_decode(const char *name, const struct buffer *bytes, struct buffer *out,
                                  struct error *error);
/* Reads and decodes. */
MUST_USE spark_status file_read_text(const char *path, size_t limit, struct buffer *out,
                                     struct error *error);
/* The path as messages name it: "standard input" for "-". */
const char *file_label(const char *path);
/* Afterwards, a crash included, the file has its old content or all of the new. */
MUST_USE spark_status file_replace(const char *path, const struct buffer *content, mode_t mode,
                                   struct error *error);
/* The same for a finished file on that filesystem, which gets this mode. */
MUST_USE spark_status file_move_into_place(const char *from, const char *path, mode_t mode,
                                           struct error *error);
/* Removes a folder and all in it, and follows no link. False, with errno, if anything is left. */
bool folder_remove(const char *path);
/* Creates a folder with this mode, and any missing parents. One that exists is left alone. */
MUST_USE spark_status folder_create(const char *path, mode_t mode, struct error *error);
/* Whether `path` is `folder` or lies under it. Both are absolute and normal. */
bool path_is_within(const char *path, const char *folder);
