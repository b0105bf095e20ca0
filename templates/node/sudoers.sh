# shellcheck shell=bash disable=SC2154,SC2034 # sparklab appends the variables; report_accounts reads $sudoers
#
# Whom the site's own sudoers rules make as good as root.

# A node that is in order needs nothing below.

# Prints whom the rules in $output, which is LDIF, allow any command as root.
list_sudoers() {
    local line users='' any_command='' runs_as=root
    while IFS= read -r line; do
        case $line in
        'sudoUser: '[!\!]*) users+=${line#* }$'\n' ;;
        'sudoCommand: ALL') any_command=yes ;;
        'sudoRunAsUser: '@(ALL|root|'#0')) runs_as=named-root ;;
        sudoRunAs@(User|Group):*) [[ $runs_as == named-root ]] || runs_as=other ;;
        '')
            [[ -z $any_command || $runs_as == other ]] || printf '%s' "$users"
            users='' any_command='' runs_as=root
            ;;
        esac
    done <<<"${output//$'\n '/}"$'\n'
}

# Puts local accounts in place of the uids and groups on its input. A group that is not local keeps its
# name, since the directory may hang. report_accounts looks at the usual three itself.
name_sudoers() {
    awk -F: '
        FILENAME == ARGV[1] { if ($0 != "") named[$0] = 1; next }
        FILENAME == ARGV[2] {
            if (!(("%" $1) in named || ("%#" $3) in named)) next
            known["%" $1] = known["%#" $3] = gids[$3] = 1
            for (i = split($4, members, ","); i > 0; i--) print members[i]
            next
        }
        ("#" $3) in named || $4 in gids { print $1; known["#" $3] = 1 }
        END { for (who in named) if (!(who in known) && who !~ /^%(sudo|admin|wheel)$/) print who }
    ' /dev/stdin /etc/group /etc/passwd | tr ' ' _ | sort -u
}

# Fills $sudoers. Owners whom sparklab itself has given sudo are in the records already.
find_sudoers() {
    local output who content
    [[ -e /etc/sudoers ]] || return 0
    if ! command -v cvtsudoers >/dev/null; then
        note "there is no cvtsudoers, so nobody knows whom its sudoers rules make root"
        return 0
    fi
    output=$(timeout 15 cvtsudoers -b dc=sudoers -s defaults -f ldif /etc/sudoers 2>&1) || {
        problem "cannot tell whom sudoers makes root; see \`visudo -c\`: ${output:0:300}"
        return 1
    }
    read_file /etc/sudoers.d/sparklab-owners
    while IFS= read -r who; do
        [[ $content == *$'\n'"\"$who\" "* ]] || sudoers+=("$who")
    done < <(list_sudoers | name_sudoers)
}
