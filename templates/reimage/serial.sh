# shellcheck shell=dash # for bash and for BusyBox
#
# Prints the serial that the firmware has, unless it is one of the vendors' placeholders.
firmware_serial() {
    sed 's/[[:space:]]*$//' /sys/class/dmi/id/product_serial 2>/dev/null |
        grep -ivxE '0*|none|default string|not specified|to be filled.*|system serial number'
}
