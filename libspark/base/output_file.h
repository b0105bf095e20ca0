/* Files that a user names for a command's output. */
#pragma once

#include "base/file.h"

/* file_replace() that follows a link, and refuses a device or anything else but a plain file. */
MUST_USE spark_status output_file_replace(const char *path, const struct buffer *content,
                                          mode_t mode, struct error *error);
/* Writes a query's text to `path` for all to read; for NULL or "-", hands it to the caller. */
MUST_USE spark_status output_give(struct buffer *content, const char *path, char **text,
                                  struct error *error);
