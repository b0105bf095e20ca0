# Describes each folder and symbolic link in a folder of homes:
#
#   UID GID MODE IS-LINK OWNER NAMESAKE-UID NAME
#
# OWNER is the host's account with that uid, and NAMESAKE-UID the uid of its account of that name.
# Either is a dash where there is none.
use strict;
use warnings;

my ($homes) = @ARGV;
opendir(my $folder, $homes) or die "cannot read $homes: $!\n";
$| = 1;
for my $name (sort grep { !/^\./ && $_ ne 'lost+found' } readdir $folder) {
    my (undef, undef, $mode, undef, $uid, $gid) = lstat("$homes/$name") or next;
    my $is_link = -l _ ? 1 : 0;
    $is_link or -d _ or next;
    my $owner = getpwuid($uid) // '-';
    my $namesake = getpwnam($name) // '-';
    printf("sparklab:fact home %u %u %o %d %s %s %s\n",
        $uid, $gid, $mode & 07777, $is_link, $owner =~ s/\s/?/gr, $namesake, $name =~ s/[[:cntrl:]]/?/gr);
}
