#include "backend/fs/filesystem.h"

static const struct filesystem plain_filesystem = {.name = "none"};
static const struct filesystem *const filesystems[] = {&xfs_filesystem, &zfs_filesystem};

const struct filesystem *filesystem_named(const char *quota_backend)
{
    for (size_t i = 0; i < ARRAY_SIZE(filesystems); i++)
        if (streq(filesystems[i]->name, quota_backend))
            return filesystems[i];
    return &plain_filesystem;
}

const struct filesystem *filesystem_of_type(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(filesystems); i++)
        if (streq(filesystems[i]->type, type))
            return filesystems[i];
    return &plain_filesystem;
}
