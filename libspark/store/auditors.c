#include "store/auditors.h"

#include <errno.h>
#include <grp.h>
#include <sys/stat.h>

#include "store/open.h"

enum {
    /* Room for the members of a large group. */
    GROUP_SPACE = 1 << 20
};

spark_status auditors_find_gid(spark_lab *lab, gid_t *gid)
{
    const char *name = lab_setting(lab, "audit.group");
    AUTO_FREE char *space = malloc(GROUP_SPACE);
    struct group entry;
    struct group *found = NULL;

    *gid = getegid();
    if (!space)
        return fail_memory(&lab->error);
    if (!*name)
        return SPARK_OK;
    if (getgrnam_r(name, &entry, space, GROUP_SPACE, &found) != 0 || !found)
        return lab_fail(
            lab, BAD_SETTING,
            "audit.group: this machine has no group '%s'; make it with `groupadd --system %s`",
            name, name);
    *gid = found->gr_gid;
    return SPARK_OK;
}

static spark_status hand_over(spark_lab *lab, const char *name, gid_t gid, mode_t mode)
{
    AUTO_BUFFER(path);

    TRY(lab_state_path(lab, name, &path));
    /* The mode comes first, so that the group never has more than it should. */
    if ((chmod(buffer_text(&path), mode) != 0 || chown(buffer_text(&path), (uid_t)-1, gid) != 0) &&
        errno != ENOENT)
        return lab_fail(lab, SYSTEM_ERROR, "cannot set the group and mode of %s: %s",
                        buffer_text(&path), strerror(errno));
    return SPARK_OK;
}

spark_status auditors_admit(spark_lab *lab)
{
    static const char *const databases[] = {
        STATE_RECORDS, STATE_RECORDS "-wal", STATE_RECORDS "-shm",
        STATE_EVENTS,  STATE_EVENTS "-wal",  STATE_EVENTS "-shm",
    };
    gid_t gid;

    TRY(auditors_find_gid(lab, &gid));
    TRY(hand_over(lab, STATE_SECRETS, getegid(), 0700));
    for (size_t i = 0; i < ARRAY_SIZE(databases); i++)
        TRY(hand_over(lab, databases[i], gid, 0640));
    return hand_over(lab, ".", gid, 0750);
}
