/* The commands of `image`. */
#include "base/file.h"
#include "base/template.h"
#include "command/command.h"
#include "store/reimages.sql.h"

static spark_status cmd_image_remove(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    AUTO(image_use_row, use);

    TRY(db_image_use(lab, name, &use));
    if (!use.found)
        return lab_fail(lab, UNKNOWN_IMAGE, "there is no image %.64s; see `sparklab image list`",
                        name);
    if (use.node)
        return lab_fail(lab, IN_USE, "%s is being reimaged with %s; finish or cancel that first",
                        use.node, use.image);
    return db_image_remove(lab, name);
}

static spark_status cmd_image_list(spark_lab *lab, struct spark_request *request)
{
    return db_image_list(lab, &request->answer);
}

static spark_status cmd_image_installer(spark_lab *lab, struct spark_request *request)
{
    AUTO_BUFFER(script);

    TRY(template_load(lab_setting(lab, "lab.templates"), "reimage/make-installer.sh", &script,
                      &lab->error));
    return output_give(&script, NULL, &request->answer, &lab->error);
}

// clang-format off
const struct spark_noun image_noun = {"image", "Systems to reinstall nodes with", COMMANDS(
    {
        .verb = "add",
        .operands = "NAME FILE",
        .summary = "Record an image and its checksum",
        .details = "The files stay where they are, and are checked before each use. Without --kind, an .iso is baseos, a tarball is fastos, and anything else must be a golden disk image. A network boot needs --kernel and --initrd: the vendor's own, or for a golden image those made by `sparklab image installer`.",
        .example = "image add fall26 golden.img.gz --kernel installer/kernel --initrd installer/initrd",
        .options = OPTIONS(
            {"kind", "golden|baseos|fastos", "a whole disk, NVIDIA's BaseOS ISO, or a FastOS recovery tarball"},
            {"vendor", "TEXT", "use it only for nodes whose vendor has this in its name"},
            {"sha256", "SUM", "the checksum that the file must have"},
            {"kernel", "FILE", "the kernel of its network installer"},
            {"initrd", "FILE", "and that installer's initrd"}),
        .run = cmd_image_add, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "list",
        .summary = "List the images",
        .example = "image list",
        .run = cmd_image_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"kind", "KIND", SPARK_TEXT},
            {"vendor", "VENDOR", SPARK_TEXT}, {"size_bytes", "SIZE", SPARK_SIZE},
            {"pxe", "PXE", SPARK_TEXT}, {"path", "PATH", SPARK_TEXT}),
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "Forget an image, and keep its files",
        .example = "image remove spring26",
        .run = cmd_image_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "installer",
        .summary = "Print the script that makes the installer for golden images",
        .details = "Run that script as root on a Spark with busybox-static, and name a folder. It writes a kernel and an initrd there, for `sparklab image add`.",
        .example = "image installer",
        .run = cmd_image_installer, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_NOT_JSON,
    }, {
        .verb = "dnsmasq",
        .operands = "[HOSTS]",
        .summary = "Print what the site's dnsmasq needs for network boots",
        .details = "sparklab runs no DHCP or TFTP server. With these lines, a node that boots from the network gets GRUB, which boots its disk unless it is being reimaged. The lines that give each node its address come from `sparklab inventory --format dnsmasq`.",
        .example = "image dnsmasq @teaching",
        .run = cmd_image_dnsmasq, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_NOT_JSON,
    })};
// clang-format on
