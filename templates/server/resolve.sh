# shellcheck shell=bash disable=SC2154 # sparklab sets the variables
#
# Tells the real path of a folder, if there is one.

[[ ! -d $path ]] || say fact "folder $(realpath -e -- "$path")"
say end ''
