# The versions that a path has had. A symbolic link is a thing of its own, and is never followed.
use strict;
use warnings;
use Fcntl qw(S_ISDIR S_ISLNK S_ISREG);

my $MOST_NAMES = 20;

# Gives the top, and the entries along a path for as far as they exist.
sub entries_along {
    my ($top, @names) = @_;
    my @entries = held_entry($top, '.') // die "$top is missing\n";
    for my $name (@names) {
        S_ISDIR($entries[-1]{mode}) or last;
        push @entries, held_entry("$entries[-1]{path}/$name", "$entries[-1]{name}/$name") // last;
    }
    return @entries;
}

# A folder is the same while all that is in it has the same name, size and time.
sub describe_tree {
    my ($version) = @_;
    my $top = $version->{entry}{path} =~ s{self}{$$}r;
    open my $found, '-|', 'find', "$top/", qw[-ignore_readdir_race -mindepth 1 -xdev ! -type s ( -type d -printf], 'd %P\0',
        qw[-o -printf], '%s %T@ %P\0', ')' or die "cannot run find: $!\n";
    my @lines = sort do { local $/ = "\0"; readline $found };
    close $found or die "cannot read all of it\n";
    my @sizes = map {/\A(\d+)/} @lines;
    @$version{qw(size files key)} = (0, scalar @sizes, join '', @lines);
    $version->{size} += $_ for @sizes;
    return;
}

sub version_in {
    my ($top, @names) = @_;
    my $entry = (entries_along($top, @names))[ scalar @names ] or return;
    my $status = exact_status($entry->{path}, 1);
    my $type = S_ISDIR($entry->{mode}) ? 'folder' : S_ISLNK($entry->{mode}) ? 'link' : S_ISREG($entry->{mode}) ? 'file' : 'special';
    my %version = (entry => $entry, type => $type, size => $entry->{size}, files => 1,
        key => "$entry->{size} $status->{modified}", identity => "$status->{inode} $status->{changed}");
    describe_tree(\%version) if $type eq 'folder';
    return \%version;
}

# A time can be set back, so two files that only look alike are read.
sub is_same_version {
    my ($one, $other) = @_;
    return 0 if !$one || !$other || $one->{type} ne $other->{type} || $one->{key} ne $other->{key};
    return 1 if $one->{type} ne 'file' || $one->{identity} eq $other->{identity};
    return eval { compare_bytes('it', $one->{entry}, $other->{entry}); 1 } // 0;
}

sub names_gone_from {
    my ($version, $live) = @_;
    return if !$live || $live->{type} ne 'folder';
    my @names = grep { !lstat "$live->{entry}{path}/$_" } held_names($version->{entry});
    return splice @names, 0, $MOST_NAMES;
}

# A line for each snapshot: TIME "absent", TIME "same" as the one before, or
# TIME STATE TYPE SIZE FILES MODIFIED GONE..., with the names that a folder no longer has.
sub print_versions {
    my ($folder, @names) = @_;
    my $live = lstat $folder->{path} ? version_in($folder->{path}, @names) : undef;
    my $previous;
    for my $time (@{ $folder->{times} }) {
        my $snapshot = eval { open_snapshot($folder, $time) } or next;
        my $version = version_in("$snapshot->{path}/.", @names);
        print line_of($time, !$version ? 'absent' : is_same_version($previous, $version) ? 'same'
            : (!$live ? 'deleted' : is_same_version($live, $version) ? 'current' : 'earlier',
                @$version{qw(type size files)}, $version->{entry}{time}, names_gone_from($version, $live)));
        $previous = $version;
    }
    return;
}

1;
