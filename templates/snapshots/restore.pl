# Brings a file or a tree back into a folder in which users may be at work. It is put together in a
# folder that is root's, and takes its place by one rename that replaces nothing.
use strict;
use warnings;
use Fcntl qw(LOCK_EX LOCK_NB S_ISDIR S_ISLNK);

my ($AT_FDCWD, $NO_REPLACE, $STAGE) = (-100, 1, '.sparklab-restore');
my $NOTES = '/var/lib/sparklab-host/snapshots/restoring';

# What a kill has left would count against the quota, and its owner could not remove it. The note
# has the stage's inode, since a user can give any folder that name.
sub clear_stage {
    my ($folder) = @_;
    my $note = "$NOTES.$folder->{project}";
    -e $note or return;
    my ($inode, @names) = split m{/}, content_of($note);
    my ($parent, $stage) = (entries_along($folder->{path}, @names))[ $#names, scalar @names ];
    if ($stage && $inode && $stage->{inode} == $inode && !$stage->{uid}) {
        remove_tree("$stage->{path}/item");
    }
    rmdir "$parent->{path}/$names[-1]" if $stage;
    unlink $note or die "cannot remove $note: $!\n";
    return;
}

sub clear_stages {
    my @folders = @_;
    for my $folder (grep { $_->{path} && -e "$NOTES.$_->{project}" && -d $_->{path} } @folders) {
        my $lock = lock_named("restore-$folder->{project}", LOCK_EX | LOCK_NB) or next;
        clear_stage($folder);
    }
    return;
}

# It lies beside the target, since a rename cannot leave a quota's project.
sub make_stage {
    my ($folder, $parent) = @_;
    my ($note, $name) = ("$NOTES.$folder->{project}", "$STAGE.$$");
    my $place = substr "$parent->{name}/$name", 1;
    replace_file($note, "0$place");
    mkdir "$parent->{path}/$name", oct 700 or die "cannot write there: $!\n";
    my $stage = held_entry("$parent->{path}/$name", $name);
    die "someone has changed the folder meanwhile\n"
        if !$stage || !S_ISDIR($stage->{mode}) || $stage->{uid} || $stage->{mode} & oct 77 || held_names($stage);
    replace_file($note, "$stage->{inode}$place");
    drop_default_acl($stage->{path});
    chmod oct 700, $stage->{path} or die "$!\n";
    return $stage;
}

# @entries lead to what is restored, from the first folder that is missing.
sub copy_with_parents {
    my ($way, $entry, @entries) = @_;
    @entries or return copy_tree(S_ISDIR($entry->{mode}) ? "$entry->{path}/." : $entry->{way}, $way);
    mkdir $way, oct 700 or die "$!\n";
    copy_with_parents("$way/" . $entries[0]{name} =~ s{.*/}{}sr, @entries);
    return copy_permissions($entry, exact_status($entry->{path}, 1), $way);
}

# In a home, it is the person's. In an export, the original may have been closed to others since,
# so a copy that is not in its old place is for its owner alone.
sub adjust_top {
    my ($folder, $way, $is_whole, $is_elsewhere) = @_;
    my $top = held_entry($way, 'it');
    if ($folder->{kind} eq 'home') {
        return if !$is_whole || $top->{uid};
        chown $folder->{owner}, -1, $top->{path} or die "$!\n";
    } elsif ($is_elsewhere && !S_ISLNK($top->{mode})) {
        chmod $top->{mode} & oct 7700, $top->{path} or die "$!\n";
    }
    return;
}

sub date_text {
    my ($time) = @_;
    my ($minute, $hour, $day, $month, $year) = (local_time($time))[ 1 .. 5 ];
    return sprintf '%d-%02d-%02d-%02d%02d', 1900 + $year, 1 + $month, $day, $hour, $minute;
}

# Gives the folder that takes it, and the names from there on.
sub find_target {
    my ($folder, $from, $to, $suffix) = @_;
    my @names = @$to ? @$to : @$from;
    my @entries = entries_along($folder->{path}, @names);
    check_top($folder, @{ $entries[0] }{qw(mode uid gid)});
    if (@entries > @names) {
        die join('/', @names), " exists, and nothing is overwritten\n" if @$to;
        my $stem = @names ? (pop(@entries) && substr($names[-1], 0, 200)) . ".$suffix" : $suffix;
        my ($name, $count) = ($stem, 1);
        $name = "$stem-" . ++$count while lstat "$entries[-1]{path}/$name";
        return $entries[-1], $name;
    }
    my $parent = $entries[-1];
    S_ISDIR($parent->{mode}) or die substr($parent->{name}, 2), " is no folder now; say where with --to\n";
    die 'there is no folder ', join('/', @names[ 0 .. $#names - 1 ]), "\n" if @$to && @entries < @names;
    return $parent, @names[ $#entries .. $#names ];
}

# OpenZFS 2.1 lacks the flag. There, a folder could replace nothing but an empty one that has just appeared.
sub put_in_place {
    my ($item, $target) = @_;
    return 1 if syscall(call_number('renameat2'), $AT_FDCWD, $item, $AT_FDCWD, $target, $NO_REPLACE) == 0;
    $!{EINVAL} or return 0;
    return S_ISDIR((lstat $item)[2] // 0) ? rename($item, $target) : link $item, $target;
}

# $ids are the changes of uid since, as homes_reown() takes them. Gives where it now is.
sub restore {
    my ($folder, $time, $from, $to, $ids) = @_;
    my $lock = lock_named("restore-$folder->{project}", LOCK_EX);
    my $snapshot = open_snapshot($folder, $time);
    my @sources = entries_along("$snapshot->{path}/.", @$from);
    @sources > @$from or die "the snapshot does not have it\n";
    # A home may be from before `adopt --chown`.
    $ids = "user:$sources[0]{uid} $folder->{owner} $ids" if $folder->{owner} && $sources[0]{uid} && $sources[0]{uid} != $folder->{owner};
    prepare_walk(1);
    clear_stage($folder);

    my ($parent, @names) = find_target($folder, $from, $to, 'restored-' . date_text($time));
    my $place = substr join('/', $parent->{name}, @names), 2;
    my $is_done = eval {
        my $stage = make_stage($folder, $parent);
        my ($item, $target) = ("$stage->{path}/item", "$parent->{path}/$names[0]");
        copy_with_parents($item, @sources[ -@names .. -1 ]);
        homes_reown(0, 1, $ids, $item) if $ids;
        adjust_top($folder, $item, !@$from, $place ne join '/', @$from);
        sync_filesystem($stage->{path});
        put_in_place($item, $target)
            or die $!{EEXIST} ? "$place has appeared meanwhile, and nothing is overwritten\n" : "$!\n";
    };
    my $failure = $@ =~ s/(?:No space left on device|Disk quota exceeded)$/the quota or the disk is full/r;
    clear_stage($folder);
    return $is_done ? $place : die $failure;    ## no critic (Carping)
}

1;
