# Prints the group file that is the argument, with only those members whom the input has too.
use strict;
use warnings;

my %wanted;
while (my $line = <STDIN>) {
    my ($gid, $members) = $line =~ /^[^:]+:x:(\d+):(.*)$/ or next;
    $wanted{"$gid $_"} = 1 for split /,/, $members;
}
open(my $present, '<', $ARGV[0]) or die "cannot read $ARGV[0]: $!\n";
while (my $line = <$present>) {
    my ($start, $gid, $members) = $line =~ /^([^:]+:x:(\d+):)(.*)$/;
    print $start ? $start . join(',', grep { $wanted{"$gid $_"} } split /,/, $members) . "\n" : $line;
}
close $present or die "cannot read $ARGV[0]: $!\n";
