# Makes one restic snapshot of each home, export and archive that has changed, and of the
# controller's state. Its tags say whose it is, and of which moment ("at").
use strict;
use warnings;

my $UNREAD = 3;
my $STATE_DELAY = 15 * 60;
my $MOST_HOLES = 4 << 40;

# restic knows unchanged files by their path, so each tree is shown at the same one, to it alone.
my $SHOW = 'mount --rbind -- "$1" files && { mount -o remount,bind,ro,nosymfollow files 2>/dev/null; shift; exec "$@"; }';

sub stamp { my (undef, @numbers) = split ' ', read_text(own_path('../stamp.server')) // ''; return @numbers }

sub tags_of {
    my ($item) = @_;
    my %tags = (%$item{qw(kind name number at uid)}, lab => setting('lab'), stamp => join '.', stamp());
    return '--host', setting('server'), map { ('--tag', "$_=" . $tags{$_} =~ s/[^\w.@+-]/_/gr) } sort keys %tags;
}

sub done_path { my ($item) = @_; return own_path('done/' . key_of($item)) }

# The backup that this server saw restic finish without a fault, if the repository still has it.
sub last_whole {
    my ($item, $series) = @_;
    my $id = read_text(done_path($item)) or return;
    return (grep { !index $_->{id}, $id } @{ $series->{ key_of($item) } // [] })[0];
}

sub save {
    my ($item, $how, @arguments) = @_;
    my ($status, $out, $said) = try_restic($how, qw(backup --json --quiet), tags_of($item), @arguments);
    my ($id) = $out =~ /"snapshot_id":"(\w+)"/;
    if ($status == $UNREAD && $id) {
        # It still has more than the last one.
        restic({}, qw(tag --add incomplete=1), $id);
        my @unread = "$said$out" =~ /"item":"((?:[^"\\]|\\.)*)"/g;
        die 'restic could not read ' . (@unread ? $unread[0] =~ s{\A.*?\bfiles/}{}r : 'some files')
            . (@unread > 1 ? ' and ' . $#unread . ' more' : '') . "\n";
    }
    die restic_said($said) . "\n" if $status || !$id;
    die "$item->{lacks}\n" if $item->{lacks};
    write_text(done_path($item), $id);
    return say_line('saved', key_of($item));
}

# restic reads holes as it does data, so one `truncate` could hold up everybody's backups for weeks.
sub leave_out_holes {
    my ($item, $tree) = @_;
    my $found = eval { output_of(qw(find -H), $tree, qw(-ignore_readdir_race -type f -size +1M -printf), '%s %b\n') } // '';
    my $total = 0;
    for my $size (sort { $a <=> $b } map { $_->[0] } grep { $_->[0] > 100 * 512 * $_->[1] } map { [split] } split /\n/, $found) {
        next if ($total += $size) <= $MOST_HOLES;
        $item->{lacks} = 'its sparse files have over ' . ::size_text($MOST_HOLES) . ' of holes, so files of ' . ::size_text($size) . ' and more are left out';
        return '--exclude-larger-than', $size - 1, qw(--tag incomplete=1);
    }
    return;
}

sub save_item {
    my ($item) = @_;
    my @parent = $item->{parent} ? ('--parent', $item->{parent}{id}) : ();
    if ($item->{kind} eq 'archive') {
        my ($folder, $name) = $item->{path} =~ m{(.*/)(.*)};
        return save($item, { folder => $folder }, @parent, '--', grep { -e "$folder$_" } $name, "$name.sha256");
    }
    my $local = $item->{local};
    # While logins are being renamed, a path can be someone else's.
    $local or ::check_top({ path => $item->{path}, owner => $item->{uid} }, (lstat $item->{path})[2, 4, 5]);
    my $snapshot = $local && ::open_snapshot($local, $item->{at});
    my $tree = $snapshot ? $snapshot->{path} : $item->{path};
    my $how = { folder => own_path('view'), within => [qw(unshare -m sh -c), $SHOW, 'sh', $tree] };
    # Among copies an unchanged file keeps its inode, and each new link to it changes its ctime.
    return save($item, $how, @parent, $local && !$local->{method}{is_atomic} ? '--ignore-ctime' : (),
        leave_out_holes($item, $tree), '--exclude', own_path('view/files/') . stage_name(), 'files');
}

sub is_cheap {
    my ($folder) = @_;
    my $price = $folder->{method}{price};
    return !$price || eval { !$price->($folder->{path}) };
}

# A snapshot ends where another filesystem is mounted.
sub with_mounts_inside {
    my @items = @_;
    my %has_mount;
    for my $line (split /\n/, read_text('/proc/self/mountinfo') // die "cannot read the mounts: $!\n") {
        my $point = (split / /, $line)[4] =~ s/\\([0-7]{3})/chr oct $1/ger;
        next if $point =~ m{/\.zfs/};
        $has_mount{$point} = 1 while $point =~ s{/[^/]*\z}{};
    }
    return grep { $has_mount{ $_->{path} } } @items;
}

# Gives each item that can have one a current local snapshot.
sub take_snapshots {
    my @items = @_;
    my %local = map { $_->{project} => $_ } grep { $_->{path} && ($_->{is_scheduled} || is_cheap($_)) } ::folders();
    my @trees = grep { $_->{kind} ne 'archive' && !$_->{is_former} } @items;
    my @live;
    for my $item (with_mounts_inside(@trees)) {
        say_line('note', label_of($item) . ' is read live, since another filesystem is mounted in it');
        @trees = grep { $_ != $item } @trees;
    }
    ::take(grep {defined} @local{ map { $_->{number} } @trees });
    for my $item (@trees) {
        my $folder = $local{ $item->{number} };
        if ($folder && !$folder->{problem} && @{ $folder->{times} }) {
            @$item{qw(local at)} = ($folder, $folder->{times}[-1]);
        } elsif ($folder) {
            say_line('note', label_of($item) . ' is read live, since it got no snapshot: ' . ($folder->{problem} // 'none is left'));
        } else {
            push @live, $item->{name};
        }
    }
    say_line('note', 'read live, since a snapshot would cost real space here: ' . join ', ', abridged(@live)) if @live;
    return;
}

sub has_changed {
    my ($item, $whole) = @_;
    return 1 if !$whole;
    return $item->{at} != $whole->{at} if $item->{local};
    # The clock of file times lags a little.
    return eval { length output_of('find', '-H', $item->{path}, '-newerct', '@' . ($whole->{at} - 1), qw(-print -quit)) } // 1;
}

sub is_due {
    my ($item, $series) = @_;
    $item->{parent} = ($series->{ key_of($item) } // [])->[-1];
    return 0 if !has_changed($item, scalar last_whole($item, $series));
    return 1 if $item->{kind} ne 'export' || !$item->{parent} || names_in($item->{path});
    say_line('note', label_of($item) . ' is empty, so its last backup stays the newest: is it mounted?');
    return 0;
}

sub newest_state {
    my ($generation) = sort { $b <=> $a } grep {/\A\d+\z/} names_in(own_path('state'));
    return $generation && { kind => 'state', name => 'controller', number => $generation, uid => 0, path => own_path("state/$generation") };
}

sub save_state {
    my ($series) = @_;
    my $state = newest_state() or die "the controller has not sent its state; run `sparklab apply`\n";
    return if $series->{ key_of($state) };
    $series->{ key_of($state) } = [$state];
    return restic({ input => $state->{path} }, qw(backup --quiet --stdin --stdin-filename state), tags_of({ %$state, at => time }));
}

sub check_state_is_current {
    my $is_settled = ((stat own_path('../stamp.server'))[9] // 0) < time - $STATE_DELAY;
    die "it is older than this server's rules; run `sparklab apply`\n" if $is_settled && newest_state()->{number} < (stamp())[0];
    return;
}

sub run_backup {
    require_files();
    -d own_path($_) or mkdir own_path($_) or die "cannot create $_: $!\n" for qw(done view view/files);
    my @backups = backups_of(setting('lab'), '--no-lock');
    my $series = by_key(without_purged(@backups));
    my @items;
    for my $item (items()) {
        if (-e $item->{path}) {
            push @items, { %$item, at => time };
        } elsif (!$item->{is_former} && ($item->{kind} ne 'home' || $series->{ key_of($item) })) {
            say_line('problem', 'cannot back up ' . label_of($item) . ": $item->{path} is missing");
        }
    }
    # Before the files and, if it has changed, after them, so that no file is newer than the state.
    my $has_state = eval { save_state($series); 1 };
    take_snapshots(@items);
    my @due = grep { is_due($_, $series) } @items;
    side_by_side('back up', \&save_item, @due);
    $has_state = eval { save_state($series); check_state_is_current(); 1 };
    say_line('problem', "cannot back up the controller's state: $@") if !$has_state;
    say_line('done', sprintf '%d backed up, %d unchanged', scalar(my @saved = said('saved')), @items - @due);
    # A hold may have come in the hours that this took.
    read_list();
    require_files();
    return setting('prune') ? remove_expired(@backups) : ();
}

1;
