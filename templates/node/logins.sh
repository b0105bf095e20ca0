# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Who may log in, with which keys, and who may use sudo.

pam_files=(/etc/pam.d/@(sshd|login|gdm-password|lightdm|sddm|xrdp-sesman|cron|atd))

# Asking sshd costs as much as all other checks together, so it waits until its files change.
check_sshd_obeys() {
    local file
    for file in /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf; do
        [[ $state/sshd-checked -nt $file ]] || {
            ask_sshd
            return
        }
    done
}

# Fails if someone might still get in who should not.
put_logins() {
    local status=0
    put_files sudoers || status=1
    put_files keys
    # Without its file, pam_access would refuse everyone that it is asked about.
    put_files logins && hook_pam || status=1
    put_files sshd
    check_sshd_obeys
    return "$status"
}

# A node that is in order needs nothing below.

ask_sshd() {
    if [[ $(sshd -T 2>/dev/null) == *$'\nusepam no'* ]]; then
        problem "sshd has UsePAM off, so nothing limits who logs in: turn it on in /etc/ssh/sshd_config"
    elif ! grep -qiE '^\s*Include\s+(/etc/ssh/)?sshd_config\.d/' /etc/ssh/sshd_config; then
        problem "/etc/ssh/sshd_config does not include sshd_config.d, so users' keys do not work"
    elif ! planning; then
        : >"$state/sshd-checked"
    fi
}

# A quick look at the whole text, which may say no to a file that is right.
pam_is_hooked() {
    local lines=$pam_lines$identity_pam_lines before after
    read_file "$1" && [[ $content == *"$lines"* ]] || return
    before=$'\n'${content%%"$lines"*}
    after=${content:${#before}-1+${#lines}}
    case $before in *$'\n'account* | *$'\n'-account* | *common-account*) return 1 ;; esac
    [[ $before == *$'\n' && $before$after != *' # sparklab'* ]] &&
        [[ $after == account[[:space:]]* || $after == '@include common-account'* ]]
}

# The lines go before all other account rules, since those may end the stack early.
hook_pam() {
    local file line edited placed status=0
    for file in "${pam_files[@]}"; do
        ! pam_is_hooked "$file" && without_marked_lines "$file" || continue
        edited='' placed=''
        while IFS= read -r line; do
            if [[ -z $placed && $line == @(?(-)account[[:space:]]|@include*common-account)* ]]; then
                edited+=$pam_lines$identity_pam_lines placed=1
            fi
            edited+=$line$'\n'
        done <<<"${unmarked%$'\n'}"
        if [[ -z $placed ]]; then
            problem "$file has no account rules to put the login rules before"
            status=1
        elif [[ $edited != "$content" ]]; then
            edit_file logins "$file" "$edited" || status=1
        fi
    done
    return "$status"
}

sshd_is_back() { [[ /run/sshd.pid -nt $state/sshd-reloaded ]]; }

activate_sshd() {
    local pid
    # sshd is not running all the time where systemd starts it on demand.
    mkdir -p /run/sshd
    attempt "use the new sshd settings" sshd -t || return
    [[ -r /run/sshd.pid ]] && read -r pid </run/sshd.pid && [[ -e /proc/$pid ]] || return 0
    : >"$state/sshd-reloaded"
    # File times move in ticks, and sshd can be back within one.
    sleep 0.02
    kill -HUP "$pid" && wait_until 10 sshd_is_back && return
    problem "sshd did not come back after a reload"
    return 1
}

remove_logins() {
    local file
    for file in "${pam_files[@]}"; do
        remove_marked_lines logins "$file" || return
    done
    remove_files sudoers sshd keys logins
}
