#include "plan/server.h"

void describe_mounts(struct script *script, const struct server *server)
{
    script_set(script, "mount_point", server->mount_point);
    script_set(script, "homes_mount_point", server->homes_mount_point);
}
