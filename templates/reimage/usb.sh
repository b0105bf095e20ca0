# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Runs on the controller. Packs the seed in $folder as the volume that a Spark looks for.

make_volume() {
    local volume=$folder/OEMDATA.img
    if command -v mkfs.vfat >/dev/null && command -v mcopy >/dev/null; then
        rm -f "$volume"
        attempt "make $volume" mkfs.vfat -C -F 32 -n OEMDATA "$volume" 40960 &&
            attempt "fill $volume" mcopy -i "$volume" "$folder/user-data" "$folder/meta-data" :: &&
            fact volume "$volume"
    fi
    say end ''
}
