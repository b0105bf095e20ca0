# Describes each folder and symbolic link in a folder of homes:
#
#   UID GID MODE IS-LINK NAMESAKE-UID OWNER NAME
#
# NAMESAKE-UID is the uid of the host's account of that name, or 0. OWNER is its account with the
# folder's uid, or empty.
use strict;
use warnings;

my ($homes) = @ARGV;
opendir(my $folder, $homes) or die "cannot read $homes: $!\n";
for my $name (sort grep { !/^\./ && $_ ne 'lost+found' } readdir $folder) {
    my (undef, undef, $mode, undef, $uid, $gid) = lstat("$homes/$name") or next;
    my $is_link = -l _ ? 1 : 0;
    $is_link or -d _ or next;
    printf("sparklab:fact home %u %u %o %d %u %s %s\n", $uid, $gid, $mode & 07777, $is_link,
        getpwnam($name) // 0, (getpwuid($uid) // '') =~ s/\s/?/gr, $name =~ s/[[:cntrl:]]/?/gr);
}
