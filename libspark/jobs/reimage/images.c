#include "jobs/reimage/images.h"

#include "jobs/commands.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/names.h"
#include "base/template.h"
#include "base/text.h"
#include "store/common.h"

struct image_file {
    char *path;
    int64_t size;
    char sha256[DIGEST_TEXT_SIZE];
};

static void image_file_free(struct image_file *file)
{
    free(file->path);
}

static void show_progress(void *lab, size_t done, size_t total)
{
    lab_progress(lab, "checksumming, in MiB", done >> 20, total >> 20);
}

static spark_status measure(spark_lab *lab, const char *path, struct image_file *file)
{
    struct stat status;

    if (!path)
        return SPARK_OK;
    if (!(file->path = realpath(path, NULL)) || stat(file->path, &status) != 0)
        return lab_fail(lab, SPARK_INVALID, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return lab_fail(lab, SPARK_INVALID, "%s is %s", path,
                        S_ISREG(status.st_mode) ? "empty" : "not a file");
    TRY(check_text("path", file->path, &lab->error));
    file->size = status.st_size;
    return digest_file(file->path, show_progress, lab, file->sha256, &lab->error);
}

spark_status image_unpacker(spark_lab *lab, const char *path, const char **command)
{
    static const struct {
        size_t offset;
        const char *magic, *command;
    } formats[] = {{0, "\x1f\x8b", "gunzip"},
                   {0,
                    "\xfd"
                    "7zXZ",
                    "unxz"},
                   {0, "BZh", "bunzip2"},
                   {512, "EFI PART", "cat"},
                   {4096, "EFI PART", "cat"}};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[4608] = "";

    if (file < 0 || read(file, head, sizeof(head)) < 0)
        return lab_fail(lab, SPARK_INVALID, "cannot read %s: %s", path, strerror(errno));
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        *command = formats[i].command;
        if (memcmp(head + formats[i].offset, formats[i].magic, strlen(formats[i].magic)) == 0)
            return SPARK_OK;
    }
    return lab_fail(
        lab, SPARK_INVALID,
        "%s is no golden image: give a whole disk with a GPT, raw or packed with gzip, xz or bzip2; for a vendor's image, give --kind",
        path);
}

static const char *guess_kind(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') : path;
    const char *ending = strrchr(name, '.');

    if (ending && strcasecmp(ending, ".iso") == 0)
        return "baseos";
    return strcasestr(name, ".tar") || (ending && strcasecmp(ending, ".tgz") == 0) ? "fastos"
                                                                                   : "golden";
}

static spark_status check_request(spark_lab *lab, const char *name, const spark_option *options)
{
    const char *sum = option_text(options, "sha256");

    TRY(check_name("image", name, &lab->error));
    TRY(check_text("vendor", option_or(options, "vendor", ""), &lab->error));
    if (!option_text(options, "kernel") != !option_text(options, "initrd"))
        return lab_fail(lab, SPARK_INVALID, "give both --kernel and --initrd, or neither");
    if (sum && (strlen(sum) != DIGEST_TEXT_SIZE - 1 || sum[strspn(sum, "0123456789abcdefABCDEF")]))
        return lab_fail(lab, SPARK_INVALID, "bad --sha256 '%.80s': give its 64 hexadecimal digits",
                        sum);
    return change_check_writable(lab);
}

static spark_status record_image(spark_lab *lab, const char *name, const char *kind,
                                 const char *vendor, const struct image_file files[3])
{
    json_auto_t *row =
        json_pack("{ss ss ss? ss sI ss ss? ss? ss? ss?}", "name", name, "kind", kind, "vendor",
                  is_blank(vendor) ? NULL : vendor, "path", files[0].path, "size",
                  (json_int_t)files[0].size, "sum", files[0].sha256, "kernel", files[1].path,
                  "kernel_sum", files[1].path ? files[1].sha256 : NULL, "initrd", files[2].path,
                  "initrd_sum", files[2].path ? files[2].sha256 : NULL);
    AUTO_FREE char *text = json_dumps(row, 0);

    if (!text)
        return fail_memory(&lab->error);
#define COLUMNS                                                                                    \
    "kind, vendor, path, size_bytes, sha256, kernel, kernel_sha256, initrd, initrd_sha256"
#define VALUES                                                                                     \
    "?1 ->> 'kind', ?1 ->> 'vendor', ?1 ->> 'path', ?1 ->> 'size', ?1 ->> 'sum', ?1 ->> 'kernel'," \
    " ?1 ->> 'kernel_sum', ?1 ->> 'initrd', ?1 ->> 'initrd_sum'"
    TRY(change_start(lab));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT 'the image ' || name || ' exists, and differs; remove it first, or choose another name'"
        " FROM images WHERE name = ?1 ->> 'name' AND removed_at IS NULL AND (" COLUMNS
        ") IS NOT (" VALUES ")",
        text));
    return db_record(
        lab, "image.add",
        "INSERT INTO images (name, added_at, " COLUMNS ") VALUES (?1 ->> 'name', now(), " VALUES ")"
        " ON CONFLICT DO NOTHING RETURNING name,"
        " format('%s for %s, %s, sha256 %s', kind, coalesce(vendor, 'any vendor'), path, sha256)",
        text);
}

static void image_files_free(struct image_file (*files)[3])
{
    for (size_t i = 0; i < ARRAY_SIZE(*files); i++)
        image_file_free(&(*files)[i]);
}

spark_status cmd_image_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const char *path = request->operands[1];
    const spark_option *options = request->options;
    CLEANUP(image_files_free) struct image_file files[3] = {0};
    const char *kind = option_or(options, "kind", guess_kind(path));
    const char *sum = option_text(options, "sha256");
    const char *unpacker;

    TRY(check_request(lab, name, options));
    if (streq(kind, "golden"))
        TRY(image_unpacker(lab, path, &unpacker));
    TRY(measure(lab, option_text(options, "kernel"), &files[1]));
    TRY(measure(lab, option_text(options, "initrd"), &files[2]));
    TRY(measure(lab, path, &files[0]));
    if (sum && strcasecmp(sum, files[0].sha256) != 0)
        return lab_fail(lab, SPARK_INVALID,
                        "%s has the SHA-256 %s, not the one given; fetch it again", path,
                        files[0].sha256);
    return record_image(lab, name, kind, option_text(options, "vendor"), files);
}

spark_status cmd_image_remove(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];

    TRY(fail_if(lab, SPARK_INVALID,
                "SELECT format('there is no image %.64s; see `sparklab image list`', ?1)"
                " WHERE NOT EXISTS (SELECT 1 FROM images WHERE name = ?1)",
                name));
    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('%s is being reimaged with %s; finish or cancel that first', " NODE_NAME
        ", name)"
        " FROM reimages JOIN images i ON i.id = image_id WHERE name = ? AND finished_at IS NULL LIMIT 1",
        name));
    return db_record(lab, "image.remove",
                     "UPDATE images SET removed_at = now() WHERE name = ? AND removed_at IS NULL"
                     " RETURNING name, path || ' is kept'",
                     name);
}

spark_status cmd_image_list(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(
        lab, &request->answer,
        "SELECT name, kind, vendor, size_bytes, kernel IS NOT NULL AS \"pxe?\", path, sha256,"
        " kernel, initrd, added_at AS \"added_at@\" FROM images WHERE removed_at IS NULL ORDER BY name");
}

spark_status cmd_image_installer(spark_lab *lab, struct spark_request *request)
{
    AUTO_BUFFER(script);

    TRY(template_load(lab_setting(lab, "lab.templates"), "reimage/make-installer.sh", &script,
                      &lab->error));
    return output_give(&script, NULL, &request->answer, &lab->error);
}

#define IMAGES_AND_NODE "FROM images i, current_nodes n WHERE n.id = ?2 AND i.removed_at IS NULL"
#define SUITS "instr(lower(n.vendor), lower(i.vendor))"

spark_status image_choose(spark_lab *lab, const char *name, int64_t node_id, bool boots,
                          int64_t *id)
{
    if (!name)
        return db_integer(lab, id,
                          "SELECT i.id, ?1 " IMAGES_AND_NODE
                          " AND kernel IS NOT NULL AND (i.vendor IS NULL OR " SUITS ")"
                          " ORDER BY i.vendor IS NULL, i.id DESC",
                          name, node_id);
    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('the image %s is for %s, and %s is from %s', i.name, i.vendor, n.name, n.vendor) " IMAGES_AND_NODE
        " AND i.name = ?1 AND NOT " SUITS,
        name, node_id));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('the image %s cannot boot from the network: add it with --kernel and --initrd', name)"
        " FROM images WHERE name = ? AND removed_at IS NULL AND kernel IS NULL AND ?",
        name, boots));
    return db_integer(lab, id, "SELECT id FROM images WHERE name = ? AND removed_at IS NULL", name);
}

spark_status image_verify(spark_lab *lab, int64_t id)
{
    json_auto_t *files = NULL;
    size_t index;
    json_t *item;

    TRY(db_json(
        lab, &files,
        "SELECT name, kernel AS path, kernel_sha256 AS sha256 FROM images WHERE id = ?1 AND kernel IS NOT NULL"
        " UNION ALL SELECT name, initrd, initrd_sha256 FROM images WHERE id = ?1 AND initrd IS NOT NULL"
        " UNION ALL SELECT name, path, sha256 FROM images WHERE id = ?1",
        id));
    json_array_foreach (files, index, item) {
        CLEANUP(image_file_free) struct image_file file = {0};
        TRY(measure(lab, json_field(item, "path"), &file));
        if (!streq(file.sha256, json_field(item, "sha256")))
            return lab_fail(
                lab, SPARK_REFUSED,
                "%s no longer has the checksum that the image %s was added with: restore the file, or add the image anew",
                file.path, json_field(item, "name"));
    }
    return SPARK_OK;
}
