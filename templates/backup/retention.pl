# Removes the backups that are no longer to be kept, and those of purged users.
use strict;
use warnings;

my $DAY = 24 * 60 * 60;

# They are counted and not aged, so that a folder which no longer changes keeps its last ones.
sub thinned_out {
    my @backups = @_;
    my (%days, %months, @expired);
    for my $backup (reverse @backups) {
        my ($day, $month) = map { POSIX::strftime($_, localtime $backup->{at}) } '%F', '%Y-%m';
        my $is_daily = !$days{$day}++ && keys %days <= setting('keep_daily');
        my $is_monthly = !$months{$month}++ && keys %months <= setting('keep_monthly');
        push @expired, $backup if !$is_daily && !$is_monthly && $backup->{at} < $backups[-1]{at} - 2 * $DAY;
    }
    return @expired;
}

# These do age, since they know people who have been purged since.
sub expired_states {
    my @states = @_;
    my ($newest) = sort { $b->{number} <=> $a->{number} } @states;
    return grep { $_->{number} < $newest->{number} && $_->{at} < time - setting('keep_daily') * $DAY } @states;
}

sub expired_files {
    my @backups = @_;
    my @expired;
    for my $series (values %{ by_key(grep { $_->{hostname} eq setting('server') } @backups) }) {
        # One that lacks files never takes the place of a whole one.
        push @expired, thinned_out(grep { $_->{incomplete} } @$series), thinned_out(grep { !$_->{incomplete} } @$series);
    }
    return @expired;
}

# A prune reads all of the index, so it waits for a week unless someone is purged.
sub remove_expired {
    my @backups = @_;
    my %is_held = map { $_ => 1 } listed('held');
    my @files = grep { $_->{kind} ne 'state' && !$is_held{ $_->{number} } } @backups;
    my @purged = purged_among(@files);
    my @ids = map { $_->{id} } @purged, expired_files(without_purged(@files)), expired_states(grep { $_->{kind} eq 'state' } @backups);
    my $mark = own_path('prune-at');
    my $due = @purged ? 0 : read_text($mark) // (@ids ? time + 6 * $DAY : return);
    write_text($mark, $due);
    restic({}, qw(forget --quiet), splice @ids, 0, 1000) while @ids;
    return if $due > time;
    restic({}, qw(prune --quiet --max-unused 0));
    unlink $mark or die "cannot remove $mark: $!\n";
    return;
}

1;
