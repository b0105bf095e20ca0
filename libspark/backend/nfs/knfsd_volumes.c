/*
 * The rules for volumes. `crossmnt` on the folder of the homes would export their snapshots too, so
 * each home there has rules of its own. They name subnets that hold just the same addresses, or a
 * large lab would have more rules than mountd can go through.
 */
#include <arpa/inet.h>
#include <inttypes.h>

#include "backend/nfs/knfsd.h"

void knfsd_add_volume_options(struct buffer *out, const struct volume *volume)
{
    /* Its own id would change when it is sent to another pool. */
    buffer_printf(out, ",mountpoint,fsid=" VOLUME_ID_START "%012" PRIx64,
                  (uint64_t)volume->project);
}

static int64_t number_of(const struct client *client)
{
    struct in_addr address;

    return inet_pton(AF_INET, client->address, &address) == 1 ? (int64_t)ntohl(address.s_addr) : -1;
}

/* Whether these many, from the first on, are a whole subnet with the same rights. */
static bool fill_subnet(const struct client *first, size_t count)
{
    int64_t start = number_of(first);

    if (start < 0 || start % (int64_t)count)
        return false;
    for (size_t i = 1; i < count; i++)
        if (number_of(&first[i]) != start + (int64_t)i || first[i].writable != first->writable ||
            first[i].squash_uid != first->squash_uid || first[i].squash_gid != first->squash_gid)
            return false;
    return true;
}

size_t knfsd_next_subnet(const struct client *first, size_t most, struct buffer *name)
{
    size_t count = 1;
    int prefix = 32;

    for (; count * 2 <= most && fill_subnet(first, count * 2); count *= 2)
        prefix--;
    buffer_add(name, first->address);
    if (count > 1)
        buffer_printf(name, "/%d", prefix);
    return count;
}
