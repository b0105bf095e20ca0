/* A backup, unpacked into a lab of its own, which can be opened and changed before it counts. */
#pragma once

#include "jobs/recovery/unpack.h"

struct stage {
    spark_lab *lab; /* whose place it will take, and which gets the errors */
    spark_lab *staged;
    struct unpacker backup;
    struct buffer folder;
    bool is_dry_run; /* nothing of the lab's is created or changed */
};

void stage_free(struct stage *stage);

/*
 * Unpacks, checks and upgrades the backup. Afterwards the lab has settings, which without a file of
 * its own are the backup's, and no other command is using it.
 */
spark_status stage_open(struct stage *stage, const char *path, const char *state_dir);
/* Passes on the status of a call with the staged lab, and its message. */
spark_status stage_pass(const struct stage *stage, spark_status status);
/* Keeps the lab's present state, if it has any, as a backup or else as the files that it is.
 * Appends where. */
spark_status stage_keep_present(struct stage *stage, struct buffer *path);
/* Puts the staged files in the lab's place. After a crash, restoring again finishes that. */
spark_status stage_install(struct stage *stage);
