# Reports on the NFS mounts from the kernel's tables.
#
#   count                        operations and their times, for each server
#   probe SECONDS ADDRESSES      each mount's real transport, and whether it answers; those from
#                                the addresses are known not to, and are left alone
use strict;
use warnings;

my ($task, $seconds, $silent) = @ARGV;
$| = 1;

sub read_mounts {
    my (%device_at, @mounts, $mount);
    open(my $table, '<', '/proc/self/mountinfo') or die "cannot read the mounts: $!\n";
    while (<$table>) { $device_at{$2} = $1 if /^\S+ \S+ (\S+) \S+ (\S+)/ }
    open($table, '<', '/proc/self/mounts') or die "cannot read the mounts: $!\n";
    my %address_at = map { /^\S+ (\S+) nfs4? \S*\baddr=([^, ]+)/ } <$table>;
    open($table, '<', '/proc/self/mountstats') or die "cannot read the mounts: $!\n";
    while (<$table>) {
        if (/^(?:no )?device .*mounted on (\S+) with fstype/) {
            $mount = $address_at{$1} && { point => $1, address => $address_at{$1}, device => $device_at{$1} // $1 };
            push @mounts, $mount if $mount;
        } elsif ($mount && /^\s*xprt:\s+(\S+)/) {
            $mount->{transport} //= $1;
        } elsif ($mount && /^\s*(READ|WRITE|COMMIT|OPEN|GETATTR): ([\d ]+)/) {
            $mount->{operations}{ lc $1 } = [ split ' ', $2 ];
        }
    }
    return @mounts;
}

# Mounts of one filesystem show the same counters.
sub count {
    my (%seen, %sums);
    for my $mount (grep { !$seen{ $_->{device} }++ } @_) {
        while (my ($name, $numbers) = each %{ $mount->{operations} // {} }) {
            $sums{"address=$mount->{address} operation=$name"}[$_] += $numbers->[$_] for 0 .. 7;
        }
    }
    printf "sparklab:fact operation %s count=%.0f timeouts=%.0f milliseconds=%.0f\n", $_, @{ $sums{$_} }[ 0, 2, 7 ]
        for sort keys %sums;
}

# The child writes "INDEX ANSWER". It asks for statfs, which the client cannot answer from its cache.
sub start_probe {
    my ($mount, $index, $answers) = @_;
    my $child = fork() // die "cannot start a process: $!\n";
    return $child if $child;
    setpgrp();
    open($_, '+<', '/dev/null') for \*STDIN, \*STDOUT;
    open(STDERR, '>&', \*STDOUT);
    my $is_parent = open(my $stat, '-|') // exit 1;
    if (!$is_parent) {
        open(STDERR, '>&', \*STDOUT);
        exec('stat', '-f', '-c', '', '--', $mount->{point} =~ s/\\([0-7]{3})/chr oct $1/ger) or exit 127;
    }
    my $complaint = join('', <$stat>);
    close($stat);
    syswrite($answers, "$index " . ($? ? $complaint =~ s/.*: |\n//gsr : 'ok') . "\n");
    exit;
}

sub probe {
    my @mounts = @_;
    my %children;
    pipe(my $answers, my $writer) or die "cannot make a pipe: $!\n";
    for my $index (0 .. $#mounts) {
        my $is_silent = index($silent, " $mounts[$index]{address} ") >= 0;
        $mounts[$index]{answer} = $is_silent ? 'unasked' : 'hangs';
        $children{$index} = start_probe($mounts[$index], $index, $writer) unless $is_silent;
    }
    close($writer);
    eval {
        local $SIG{ALRM} = sub { die "late\n" };
        alarm($seconds);
        while (<$answers>) {
            my ($index, $answer) = /^(\d+) (.*)/ or next;
            $mounts[$index]{answer} = $answer;
            delete $children{$index};
        }
        alarm(0);
    };
    kill('-KILL', values %children);
    printf "sparklab:fact mount point=%s address=%s transport=%s text=%s\n", @$_{qw(point address)},
        $_->{transport} // '', $_->{answer} for @mounts;
}

$task eq 'count' ? count(read_mounts()) : probe(read_mounts());
