# Prints a group file with only those members who are to stay. The arguments are the present passwd
# and group files, and the input is the wanted two, in that order. Logins can change; uids cannot.
use strict;
use warnings;

sub lines_of {
    my ($path) = @_;
    open(my $file, '<', $path) or die "cannot read $path: $!\n";
    my @lines = <$file>;
    close $file or die "cannot read $path: $!\n";
    return @lines;
}

sub uids_in { return map { /^([^:]+):x:(\d+):\d+:/ } @_ }

my $group_line = qr/^([^:]+:x:(\d+):)([^:\n]*)$/;
my @input = <STDIN>;
my %wanted_uid = uids_in(@input);
my %present_uid = -e $ARGV[0] ? uids_in(lines_of($ARGV[0])) : ();
my %stays;

# Someone with an account of the host's own is in neither passwd file.
for my $line (@input) {
    my (undef, $gid, $members) = $line =~ $group_line or next;
    $stays{$gid}{ $wanted_uid{$_} // ":$_" } = 1 for split /,/, $members;
}
for my $line (lines_of($ARGV[1])) {
    my ($start, $gid, $members) = $line =~ $group_line or do { print $line; next };
    print $start, join(',', grep { $stays{$gid}{ $present_uid{$_} // ":$_" } } split /,/, $members), "\n";
}
