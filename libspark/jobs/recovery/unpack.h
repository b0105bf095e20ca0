/* Reads a backup. A file that is no backup, or is damaged, is SPARK_INVALID. */
#pragma once

#include "store/backup.h"

struct unpacker {
    spark_lab *lab; /* takes the errors */
    const char *path;
    struct zip *zip;
    json_t *manifest;
};

void unpacker_close(struct unpacker *backup);
#define AUTO_UNPACKER(name, owner) CLEANUP(unpacker_close) struct unpacker name = {.lab = (owner)}

spark_status unpacker_open(struct unpacker *backup, const char *path);
bool unpacker_has(const struct unpacker *backup, const char *name);
/* Appends a small member. */
spark_status unpacker_read(struct unpacker *backup, const char *name, struct buffer *out);
/* Writes a member of any size to a new file of its name in the folder. */
spark_status unpacker_extract(struct unpacker *backup, const char *name, const char *folder);
/* Reads every member of the site's, and so finds damage before anything is replaced. */
spark_status unpacker_check_site_files(struct unpacker *backup);
/* Puts back the files that these settings name, where they are missing. Others are kept. */
spark_status unpacker_place_site_files(struct unpacker *backup, const struct settings *settings);
