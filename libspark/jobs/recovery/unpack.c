/* Reads a backup. A file that is no backup, or is damaged, is SPARK_INVALID. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zip.h>

#include "base/file.h"
#include "jobs/recovery/recovery.h"

enum {
    SMALL_MEMBER_LIMIT = 16 << 20,
    CHUNK_SIZE = 1 << 16,
};

void unpacker_close(struct unpacker *backup)
{
    if (backup->zip)
        zip_discard(backup->zip);
    json_decref(backup->manifest);
}

static spark_status damaged(const struct unpacker *backup, const char *name, const char *cause)
{
    return lab_fail(backup->lab, BAD_FILE, "%s is damaged (%s: %s); take another backup",
                    backup->path, name, cause);
}

static void close_member(zip_file_t **member)
{
    if (*member)
        (void)zip_fclose(*member); /* It only repeats the error of the last read. */
}

/* To the buffer, or else to the file. libzip compares the checksum at the member's end. */
static spark_status copy_member(struct unpacker *backup, const char *name, struct buffer *out,
                                FILE *file)
{
    CLEANUP(close_member) zip_file_t *member = zip_fopen(backup->zip, name, 0);
    char chunk[CHUNK_SIZE];
    zip_int64_t count;

    if (!member)
        return damaged(backup, name, zip_strerror(backup->zip));
    while ((count = zip_fread(member, chunk, sizeof(chunk))) > 0) {
        if (out)
            buffer_add_bytes(out, chunk, (size_t)count);
        if (out && out->length > SMALL_MEMBER_LIMIT)
            return damaged(backup, name, "too large");
        if (file && fwrite(chunk, 1, (size_t)count, file) != (size_t)count)
            return lab_fail(backup->lab, SYSTEM_ERROR, "cannot unpack %s: %s", name,
                            strerror(errno));
    }
    explicit_bzero(chunk, sizeof(chunk));
    return count < 0 ? damaged(backup, name, zip_file_strerror(member)) : SPARK_OK;
}

spark_status unpacker_read(struct unpacker *backup, const char *name, struct buffer *out)
{
    TRY(copy_member(backup, name, out, NULL));
    return buffer_check(out, &backup->lab->error);
}

spark_status unpacker_extract(struct unpacker *backup, const char *name, const char *folder)
{
    AUTO_BUFFER(path);

    buffer_printf(&path, "%s/%s", folder, name);
    TRY(buffer_check(&path, &backup->lab->error));

    FILE *file = fopen(path.data, "wxe");
    spark_status status = file ? copy_member(backup, name, NULL, file) : SPARK_OK;
    if ((!file || fclose(file) != 0) && status == SPARK_OK)
        return lab_fail(backup->lab, SYSTEM_ERROR, "cannot write %s: %s", path.data,
                        strerror(errno));
    return status;
}

bool unpacker_has(const struct unpacker *backup, const char *name)
{
    return zip_name_locate(backup->zip, name, 0) >= 0;
}

spark_status unpacker_open(struct unpacker *backup, const char *path)
{
    spark_lab *lab = backup->lab;
    AUTO_BUFFER(text);
    struct stat about;

    backup->path = path;
    if (stat(path, &about) != 0 || access(path, R_OK) != 0)
        return lab_fail(lab, BAD_FILE, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(about.st_mode))
        return lab_fail(lab, BAD_FILE, "%s is not a file; name one backup", path);
    backup->zip = zip_open(path, ZIP_RDONLY, NULL);
    if (!backup->zip || !unpacker_has(backup, BACKUP_MANIFEST))
        return lab_fail(lab, BAD_FILE,
                        "%s is not a backup that `sparklab db backup` wrote, or is cut short",
                        path);
    TRY(unpacker_read(backup, BACKUP_MANIFEST, &text));
    backup->manifest = json_loads(buffer_text(&text), 0, NULL);

    json_int_t format = json_integer_value(json_object_get(backup->manifest, "format"));
    if (format < 1)
        return damaged(backup, BACKUP_MANIFEST, "it names no format");
    if (format > BACKUP_FORMAT)
        return lab_fail(lab, BAD_FILE, "%s comes from a newer sparklab: upgrade sparklab", path);
    return SPARK_OK;
}

spark_status unpacker_check_site_files(struct unpacker *backup)
{
    for (zip_int64_t i = 0; i < zip_get_num_entries(backup->zip, 0); i++) {
        const char *name = zip_get_name(backup->zip, (zip_uint64_t)i, 0);
        if (name && after_prefix(name, BACKUP_SITE))
            TRY(copy_member(backup, name, NULL, NULL));
    }
    return SPARK_OK;
}

spark_status file_put_back(const char *path, const struct buffer *content, mode_t mode,
                           struct error *error)
{
    AUTO_FREE char *copy = strdup(path);

    TRY(copy ? folder_create(dirname(copy), 0755, error) : fail_memory(error));
    return file_replace(path, content, mode, error);
}

static spark_status place_site_file(void *data, const char *key, const char *name, const char *path)
{
    struct unpacker *backup = data;
    spark_lab *lab = backup->lab;
    AUTO_BUFFER(content);

    if (!unpacker_has(backup, name) || access(path, F_OK) == 0)
        return SPARK_OK;
    TRY(unpacker_read(backup, name, &content));
    TRY(file_put_back(path, &content, 0600, &lab->error));
    lab_note(lab, "%s is put back, for %s", path, key);
    return SPARK_OK;
}

spark_status unpacker_place_site_files(struct unpacker *backup, const struct settings *settings)
{
    const char *admin_keytab = setting_text(settings, "kerberos.admin_keytab");

    TRY(each_site_file(settings, place_site_file, backup, &backup->lab->error));
    if (*admin_keytab && access(admin_keytab, F_OK) != 0)
        lab_warn(backup->lab, "%s is missing, and no backup holds it; new hosts need it",
                 admin_keytab);
    return SPARK_OK;
}
