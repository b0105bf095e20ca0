# Which snapshots go: those past their time, and those that stand in the way of live files.
use strict;
use warnings;

my $LAST_ROOM = '/run/sparklab-snapshots/room';

# All stay that fall in the newest hours, and the last of each of the newest days and months. Only
# periods that have a snapshot count, so neither a long outage nor a wrong clock empties the history.
sub times_to_keep {
    my @times = @_;
    my (%hours, %days, %months, %keeps);
    for my $time (reverse @times) {
        my ($day, $month, $year) = (local_time($time))[3, 4, 5];
        $hours{ int($time / 3600) } = 1;
        $keeps{$time} = 1 if keys %hours <= setting('hours');
        $keeps{$time} = 1 if !$days{"$year $month $day"}++ && keys %days <= setting('days');
        $keeps{$time} = 1 if !$months{"$year $month"}++ && keys %months <= setting('months');
    }
    return %keeps;
}

sub prune {
    my @folders = @_;
    for my $folder (grep { !$_->{is_held} && @{ $_->{times} } > 1 } @folders) {
        my %keeps = times_to_keep(@{ $folder->{times} });
        my @old = grep { !$keeps{$_} } @{ $folder->{times} };
        remove_snapshot($folder, $_) for @old;
    }
    return call_methods('sweep', @folders);
}

# Within the reserve, snapshots may hold no more than is still free. So they give way as the disk
# fills, and a disk that live files keep nearly full is not robbed of small ones for nothing.
sub give_way {
    my ($free, $reserve, @folders) = @_;
    my %freed;
    while ($free < $reserve) {
        my ($total, @largest) = (0, sort { $b->{cost} <=> $a->{cost} } grep { !$_->{is_held} && @{ $_->{times} } } @folders);
        $total += $_->{cost} for @largest;
        $total > $free or last;
        my ($folder, $cost) = ($largest[0], $largest[0]{cost});
        if (!remove_snapshot($folder, $folder->{times}[0])) {
            @folders = grep { $_ != $folder } @folders;
            next;
        }
        # Filesystems free the room later, so their own figure would overshoot.
        $free += $cost - $folder->{cost};
        $freed{ title_of($folder) }++;
        call_methods('sweep', $folder);
    }
    return map { "$freed{$_} of $_" } sort { $freed{$b} <=> $freed{$a} || $a cmp $b } keys %freed;
}

# Measuring reads every inode. So between the hours it waits until the disk has lost a tenth more.
# One that is all but full cannot lose more, and what people delete there stays in the snapshots.
sub make_room {
    my ($always_measures, @folders) = @_;
    my %last_free = -e $LAST_ROOM && !$always_measures ? split /[\t\n]/, content_of($LAST_ROOM) : ();
    my (%disks, %folders_on, %free_at, @notes);
    for my $folder (grep { @{ $_->{times} } } @folders) {
        my $disk = $folder->{method}{disk}->($folder);
        $disks{ $disk->{name} } = $disk;
        push @{ $folders_on{ $disk->{name} } }, $folder;
    }
    for my $disk (grep { $_->{free} < reserve_of($_) } values %disks) {
        my ($name, $free) = @$disk{qw(name free)};
        $free_at{$name} = $last_free{$name} // ~0;
        next if $free >= 0.9 * $free_at{$name} && $free >= 0.1 * reserve_of($disk);
        call_methods($_, @{ $folders_on{$name} }) for qw(sweep measure);
        $free = $folders_on{$name}[0]{method}{disk}->($folders_on{$name}[0])->{free};
        my @removed = give_way($free, reserve_of($disk), @{ $folders_on{$name} });
        $free_at{$name} = @removed ? ~0 : $free;
        splice @removed, 5, @removed, 'and more' if @removed > 5;
        push @notes, "$name had only " . size_text($free) . ' free, so snapshots gave way: ' . join ', ', @removed if @removed;
    }
    replace_file($LAST_ROOM, join '', map {"$_\t$free_at{$_}\n"} keys %free_at) if %free_at || %last_free;
    return @notes;
}

1;
