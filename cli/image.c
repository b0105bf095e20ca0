
#include "command.h"

// clang-format off
const struct noun image_noun = {"image", "Systems to reinstall nodes with", COMMANDS(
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
        .change_two = spark_image_add,
    }, {
        .verb = "list",
        .summary = "List the images",
        .example = "image list",
        .query = spark_image_list,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"kind", "KIND", COLUMN_TEXT},
            {"vendor", "VENDOR", COLUMN_TEXT}, {"size_bytes", "SIZE", COLUMN_SIZE},
            {"pxe", "PXE", COLUMN_TEXT}, {"path", "PATH", COLUMN_TEXT}),
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "Forget an image, and keep its files",
        .example = "image remove spring26",
        .change_one = spark_image_remove,
    }, {
        .verb = "installer",
        .summary = "Print the script that makes the installer for golden images",
        .details = "Run that script as root on a Spark with busybox-static, and name a folder. It writes a kernel and an initrd there, for `sparklab image add`.",
        .example = "image installer",
        .query_text = spark_image_installer,
    }, {
        .verb = "dnsmasq",
        .operands = "[HOSTS]",
        .summary = "Print what the site's dnsmasq needs for network boots",
        .details = "sparklab runs no DHCP or TFTP server. With these lines, a node that boots from the network gets GRUB, which boots its disk unless it is being reimaged. The lines that give each node its address come from `sparklab inventory --format dnsmasq`.",
        .example = "image dnsmasq @teaching",
        .query_text_one = spark_image_dnsmasq,
    })};
// clang-format on
