# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The login message runs as the user, who may read their own end date and nobody else's.

# A node that is in order needs nothing below.

# Each line "UID TIME" of the list becomes a file that only this uid can read.
activate_environment() {
    local list=/etc/sparklab-node/end-dates folder=/etc/sparklab-node/ends
    [[ -e $list || -e $folder ]] || return 0
    # shellcheck disable=SC2016 # for Perl
    attempt "write the end dates in $folder" perl -e '
        my ($list, $folder) = @ARGV;
        my $in;
        my %ends = open($in, "<", $list) ? map { /^(\d+) (\d+)$/ } <$in> : ();
        $ends{s{.*/}{}r} or unlink or die "$!\n" for glob "$folder/*";
        %ends or exit !(!-d $folder || rmdir $folder);
        -d $folder or mkdir $folder or die "$!\n";
        chmod 0711, $folder or die "$!\n";
        umask 0377;
        for my $uid (keys %ends) {
            my $out;
            open($out, ">", "$folder/$uid") && chown($uid, 0, $out) && print($out "$ends{$uid}\n") && close($out)
                or die "$!\n";
        }' "$list" "$folder"
}
