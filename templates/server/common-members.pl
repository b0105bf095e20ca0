# Prints a group file with only those members whom the present and the wanted one both have. The
# arguments are the present passwd and group files, and which to print: "present" or "wanted". The
# input is the wanted two, in that order. Logins can change; uids cannot.
use strict;
use warnings;

sub lines_of {
    my ($path) = @_;
    open(my $file, '<', $path) or $!{ENOENT} ? return : die "cannot read $path: $!\n";
    my @lines = <$file>;
    close $file or die "cannot read $path: $!\n";
    return @lines;
}

sub uids_in { return map { /^([^:]+):x:(\d+):\d+:/ } @_ }

my $group_line = qr/^([^:]+:x:(\d+):)([^:\n]*)$/;
my @input = <STDIN>;
my $wanted = { uids => { uids_in(@input) }, groups => [grep { !uids_in($_) } @input] };
my $present = { uids => { uids_in(lines_of($ARGV[0])) }, groups => [lines_of($ARGV[1])] };
my ($printed, $other) = $ARGV[2] eq 'wanted' ? ($wanted, $present) : ($present, $wanted);
my %stays;

# The input has the first line of both files.
shift @{ $wanted->{groups} };

# Someone with an account of the host's own is in neither passwd file.
for my $line (@{ $other->{groups} }) {
    my (undef, $gid, $members) = $line =~ $group_line or next;
    $stays{$gid}{ $other->{uids}{$_} // ":$_" } = 1 for split /,/, $members;
}
for my $line (@{ $printed->{groups} }) {
    my ($start, $gid, $members) = $line =~ $group_line or do { print $line; next };
    print $start, join(',', grep { $stays{$gid}{ $printed->{uids}{$_} // ":$_" } } split /,/, $members), "\n";
}
