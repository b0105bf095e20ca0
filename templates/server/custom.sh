# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The backend for a server that the site's own commands drive. Each gets a file as $1.

check_exports() {
    [[ -n $check_command ]] || return 0
    patiently 120 sh -c "$check_command" sh "$1" && return
    problem "the site's check refused the new exports: $output"
    return 1
}

reload_exports() { attempt "reload the exports" sh -c "$reload_command" sh "$exports_file"; }
flush_groups() { [[ ! -e $exports_file ]] || reload_exports; }

# There is no telling from here; sparklab asks the NFS service whether it answers.
exports_are_live() { return 0; }
server_is_running() { return 0; }

hook_server() {
    read_file "$state/custom-file" && [[ $content == "$exports_file" ]] && return
    [[ ! -s $exports_file ]] || { read_file "$exports_file" && [[ $content == "$no_exports" ]]; } ||
        give_up "$exports_file holds lines that sparklab did not write: empty it, or add the server anew with another file"
    planning || printf '%s' "$exports_file" >"$state/custom-file"
}

# The site's configuration may need the file, so it stays, without any export.
unhook_server() {
    wanted_content[$exports_file]=$no_exports
    [[ ! -e $state/custom-file ]] || put_files exports || return
    topic_paths[exports]=''
    rm -f "$state/custom-file"
}
