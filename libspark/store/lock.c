#include "store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

spark_status lock_take(spark_lab *lab, const char *name, bool wait, int *descriptor)
{
    AUTO_BUFFER(path);

    /* An auditor, who may read the rest of the state, must not be able to hold it. */
    TRY(lab_state_path(lab, STATE_SECRETS "/", &path));
    buffer_add(&path, name);
    TRY(buffer_check(&path, &lab->error));
    *descriptor = open(buffer_text(&path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*descriptor >= 0 && flock(*descriptor, wait ? LOCK_EX : LOCK_EX | LOCK_NB) == 0)
        return SPARK_OK;

    int cause = errno;
    close_descriptor(descriptor);
    *descriptor = -1;
    if (cause == EWOULDBLOCK)
        return SPARK_OK;
    return lab_fail(lab, SYSTEM_ERROR, "cannot lock %s: %s", buffer_text(&path), strerror(cause));
}
