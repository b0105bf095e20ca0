# Finds processes in /proc and ends them. A set of uids is a text of ranges, as "1000-1003 1007-1007".
use strict;
use warnings;

sub is_among {
    my ($ranges, @uids) = @_;
    while ($ranges =~ /(\d+)-(\d+)/g) { return 1 if grep { $_ >= $1 && $_ <= $2 } @uids }
    return 0;
}

# Gives [PID, UID, IS_ALIVE] for each whose real or effective uid is among them.
sub processes_of {
    my ($ranges) = @_;
    opendir my $all, '/proc' or die "cannot list the processes: $!\n";
    my @found;
    for my $pid (grep {/^\d/} readdir $all) {
        my ($state, @uids) = (text_of("/proc/$pid/status") // '') =~ /^State:\s+(\S).*^Uid:\s+(\d+)\s+(\d+)/ms;
        push @found, [$pid, $uids[0], $state ne 'Z'] if is_among($ranges, @uids);
    }
    return @found;
}

# Fails as long as there was one to kill.
sub process_end {
    my @found = processes_of(shift);
    kill 'KILL', map { $_->[0] } @found;
    my %left = map { $_->[1] => 1 } grep { $_->[2] } @found;
    return %left ? die "processes of the uids @{[ sort keys %left ]} do not end\n" : ();
}

# The marks of names that have no account go too.
sub process_end_lingering {
    my ($ranges, $folder) = @_;
    opendir my $marks, $folder or return;
    for my $name (grep { !-d "$folder/$_" } readdir $marks) {
        my $uid = getpwnam $name;
        defined $uid and not is_among($ranges, $uid) or unlink "$folder/$name" or die "$name: $!\n";
    }
    return;
}

# For a daemon that writes its pid file anew when it is back.
sub process_reload {
    my ($pid_file, $name) = @_;
    my ($pid) = (text_of($pid_file) // '') =~ /\A([1-9]\d*)/;
    return if !$pid || !-e "/proc/$pid";
    utime 0, 0, $pid_file and kill 'HUP', $pid or die "$!\n";
    for (1 .. 500) { (stat $pid_file)[9] ? return : pause(0.02) }
    die "$name did not come back after a reload\n";
}
