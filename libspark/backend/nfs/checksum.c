#include "backend/nfs/checksum.h"

#include <inttypes.h>

#include "base/digest.h"

spark_status checksum_add(struct buffer *out, const struct share *share, struct error *error)
{
    char digest[DIGEST_TEXT_SIZE];
    AUTO_BUFFER(rules);

    buffer_printf(&rules, "%s\n%s\n%s\n", share->path, share->label, share->security);
    EACH (client, &share->clients)
        buffer_printf(&rules, "%s %d %" PRId64 " %" PRId64 "\n", client->address, client->writable,
                      client->squash_uid, client->squash_gid);
    TRY(digest_buffer(&rules, digest, error));
    /* No group starts with 0, so the address has one spelling. */
    buffer_printf(out, "100::1%.3s:1%.3s:1%.3s:1%.3s", digest, digest + 3, digest + 6, digest + 9);
    return buffer_check(out, error);
}
