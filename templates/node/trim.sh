# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# An installer, a reset or a hand-over only frees the last users' blocks, which a later owner with root could read.

# A node that is in order needs nothing below.

trim_disk() {
    local folder status=0
    for folder in / "$scratch"; do
        is_local_folder "$folder" || continue
        # Blocks count as free once the journal is on disk.
        # shellcheck disable=SC2016 # for the inner shell
        patiently 3000 sh -c 'sync -f "$1" && fstrim "$(findmnt -no TARGET -T "$1" | tail -n 1)"' sh "$folder" ||
            [[ $output == *'not supported'* ]] || {
            problem "cannot discard the free space of $folder: $output"
            status=1
        }
    done
    return "$status"
}
