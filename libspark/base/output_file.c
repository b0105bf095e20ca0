#include "base/output_file.h"

#include <sys/stat.h>

spark_status output_file_replace(const char *path, const struct buffer *content, mode_t mode,
                                 struct error *error)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *destination = resolved ? resolved : path;
    struct stat file;

    if (lstat(destination, &file) == 0 && !S_ISREG(file.st_mode))
        return fail(error, SPARK_INVALID, "%s is not a plain file, so it is not replaced", path);
    return file_replace(destination, content, mode, error);
}

spark_status output_give(struct buffer *content, const char *path, char **text, struct error *error)
{
    if (path && !streq(path, "-"))
        return output_file_replace(path, content, 0644, error);
    return !text || (*text = buffer_take(content)) ? SPARK_OK : fail_memory(error);
}
