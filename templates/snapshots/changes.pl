# Finds what has changed in folders since their newest copy. A change of any kind sets the ctime of
# the file or of its folder, and no user can set a ctime back.
use strict;
use warnings;

my ($AT_ONCE, $BILLION) = (4, 1_000_000_000);

sub start_find {
    my @words = @_;
    open my $found, '-|', 'find', @words or die "cannot run find: $!\n";    ## no critic (BriefOpen)
    return $found;
}

# Gives whether find saw everything.
sub read_changes {
    my ($found, @folders) = @_;
    my %folder_at = map { $_->{path} => $_ } @folders;
    local $/ = "\0";
    while (my $line = readline $found) {
        my ($seconds, $nanoseconds, $blocks, $path) = $line =~ /\A(\d+)\.(\d{9})\d* (\d+) (.*)\0/s or next;
        my $folder = $folder_at{$path};
        $folder->{changed} += 512 * $blocks || 1 if $seconds * $BILLION + $nanoseconds >= $folder->{newest}{since};
    }
    return close $found;
}

# Sets {changed} to about the bytes of what has, or 0. Folders that were last seen unchanged at the
# same moment share a few runs of find, since one for each would cost more than the search.
sub find_changes {
    my @folders = @_;
    my %checked_at;
    push @{ $checked_at{ $_->{newest}{checked} } }, $_ for @folders;
    for my $checked (keys %checked_at) {
        my ($count, @shares) = (0);
        push @{ $shares[ $count++ % $AT_ONCE ] }, $_ for @{ $checked_at{$checked} };
        my @test = ('-ignore_readdir_race', '-xdev', '-newerct', '@' . ($checked - 1), '-printf', '%C@ %b %H\0');
        my @finds = map { start_find((map { $_->{path} } @$_), @test) } @shares;
        for my $share (@shares) {
            $_->{changed} = 0 for @$share;
            next if read_changes(shift @finds, @$share);
            # find does not say in which folder it failed.
            for my $folder (grep { !$_->{changed} } @$share) {
                $folder->{changed} ||= 1 if !read_changes(start_find($folder->{path}, @test), $folder);
            }
        }
    }
    return;
}

# The bytes of the files that are as its newest copy has them.
sub unchanged_bytes {
    my ($folder) = @_;
    my $since = sprintf '@%d.%09d', int($folder->{newest}{since} / $BILLION), $folder->{newest}{since} % $BILLION;
    my $found = start_find($folder->{path}, qw(-ignore_readdir_race -xdev -type f ! -newerct), $since, '-printf', '%b %n\n');
    my $bytes = 0;
    while (my $line = readline $found) {
        my ($blocks, $links) = split ' ', $line;
        $bytes += 512 * $blocks / ($links || 1);
    }
    return close $found ? $bytes : 0;
}

1;
