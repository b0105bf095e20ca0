/* The recorded images. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "apply/commit.h"
#include "base/digest.h"
#include "base/names.h"
#include "jobs/commands.h"
#include "jobs/reimage/steps.h"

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
        return lab_fail(lab, BAD_FILE, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return lab_fail(lab, BAD_FILE, "%s is %s", path,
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
                   {0, "\3757zXZ", "unxz"},
                   {0, "BZh", "bunzip2"},
                   {512, "EFI PART", "cat"},
                   {4096, "EFI PART", "cat"}};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[4608] = "";

    if (file < 0 || read(file, head, sizeof(head)) < 0)
        return lab_fail(lab, BAD_FILE, "cannot read %s: %s", path, strerror(errno));
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        *command = formats[i].command;
        if (memcmp(head + formats[i].offset, formats[i].magic, strlen(formats[i].magic)) == 0)
            return SPARK_OK;
    }
    return lab_fail(
        lab, BAD_FILE,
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
        return lab_fail(lab, BAD_USAGE, "give both --kernel and --initrd, or neither");
    if (sum && (strlen(sum) != DIGEST_TEXT_SIZE - 1 || sum[strspn(sum, "0123456789abcdefABCDEF")]))
        return lab_fail(lab, BAD_VALUE, "bad --sha256 '%.80s': give its 64 hexadecimal digits",
                        sum);
    return change_check_writable(lab);
}

static bool is_same_file(const struct image_file *file, const char *path, const char *sha256)
{
    return streq(file->path, path) && (!path || streq(file->sha256, sha256));
}

spark_status cmd_image_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const char *path = request->operands[1];
    const spark_option *options = request->options;
    AUTO(image_file, image);
    AUTO(image_file, kernel);
    AUTO(image_file, initrd);
    AUTO(image_row, old);
    const char *kind = option_or(options, "kind", guess_kind(path));
    const char *sum = option_text(options, "sha256");
    const char *vendor = *option_or(options, "vendor", "") ? option_text(options, "vendor") : NULL;
    const char *unpacker;

    TRY(check_request(lab, name, options));
    if (streq(kind, "golden"))
        TRY(image_unpacker(lab, path, &unpacker));
    TRY(measure(lab, option_text(options, "kernel"), &kernel));
    TRY(measure(lab, option_text(options, "initrd"), &initrd));
    TRY(measure(lab, path, &image));
    if (sum && strcasecmp(sum, image.sha256) != 0)
        return lab_fail(lab, BAD_FILE, "%s has the SHA-256 %s, not the one given; fetch it again",
                        path, image.sha256);

    TRY(change_start(lab));
    TRY(db_image_named(lab, name, &old));
    if (!old.found)
        return db_image_add(lab, name, kind, vendor, image.path, image.size, image.sha256,
                            kernel.path, kernel.path ? kernel.sha256 : NULL, initrd.path,
                            initrd.path ? initrd.sha256 : NULL);
    if (streq(old.kind, kind) && streq(old.vendor, vendor) &&
        is_same_file(&image, old.path, old.sha256) &&
        is_same_file(&kernel, old.kernel, old.kernel_sha256) &&
        is_same_file(&initrd, old.initrd, old.initrd_sha256))
        return SPARK_OK;
    return lab_fail(lab, ALREADY_TAKEN,
                    "the image %s exists, and differs; remove it first, or choose another name",
                    old.name);
}

static spark_status verify_file(spark_lab *lab, const char *image, const char *path,
                                const char *sha256)
{
    AUTO(image_file, file);

    TRY(measure(lab, path, &file));
    if (!path || streq(file.sha256, sha256))
        return SPARK_OK;
    return lab_fail(
        lab, UNSAFE,
        "%s no longer has the checksum that the image %s was added with: restore the file, or add the image anew",
        file.path, image);
}

spark_status image_verify(spark_lab *lab, const struct image_row *image)
{
    TRY(verify_file(lab, image->name, image->kernel, image->kernel_sha256));
    TRY(verify_file(lab, image->name, image->initrd, image->initrd_sha256));
    return verify_file(lab, image->name, image->path, image->sha256);
}
