#include "directory/memory_keytab.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

enum {
    KEYTAB_LIMIT = 16 << 20
};

/* libkrb5 reads and writes the format only through a path, which a memfd has under /proc. */
spark_status memory_keytab_open(krb5_context context, const struct buffer *content,
                                struct memory_keytab *memory, struct error *error)
{
    bool is_empty = !content || !content->length;
    const char *bytes = is_empty ? "\x05\x02" : content->data;
    size_t length = is_empty ? 2 : content->length;

    memory->context = context;
    memory->file = memfd_create("keytab", MFD_CLOEXEC);
    if (memory->file < 0 || write(memory->file, bytes, length) != (ssize_t)length)
        return fail(error, SYSTEM_ERROR, "cannot hold a keytab in memory: %s", strerror(errno));
    (void)snprintf(memory->path, sizeof(memory->path), "/proc/self/fd/%d", memory->file);
    return krb5_kt_resolve(context, memory->path, &memory->keytab) ? fail_memory(error) : SPARK_OK;
}

void memory_keytab_close(struct memory_keytab *memory)
{
    if (memory->keytab)
        krb5_kt_close(memory->context, memory->keytab);
    if (memory->context)
        close_descriptor(&memory->file);
}

spark_status memory_keytab_read(const struct memory_keytab *memory, struct buffer *out,
                                struct error *error)
{
    return file_read(memory->path, KEYTAB_LIMIT, out, error);
}
