# Who uses a node's memory and GPU. The memory guard loads this too; report/top.c reads the sample.
use strict;
use warnings;

my ($FIRST_UID, $NOBODY, $NO_LOGIN) = (1000, 65_534, 4_294_967_295);
my ($TRAFFIC, $OLDEST_TRAFFIC) = ('/run/sparklab-host.traffic', 300);

sub text_or_nothing { my ($path) = @_; return text_of($path) // '' }
sub memory_in { my ($text) = @_; return map { 1024 * $_ } $text =~ /^Mem(?:Total|Available): +(\d+)/mg }

# It prints "PID, MIB" for each process, and then "gpu TOTAL, PERCENT" for each GPU.
sub gpu_command {
    return 'sh', '-c', '"$@" --query-compute-apps=pid,used_memory && "$@" --query-gpu=memory.total,utilization.gpu | sed "s/^/gpu /"',
        'sh', 'nvidia-smi', '--format=csv,noheader,nounits';
}

sub gpu_bytes_in {
    my ($text) = @_;
    my %bytes;
    $bytes{$1} += $2 << 20 while $text =~ /^(\d+), *(\d+)$/mg;
    return %bytes;
}

# Logins and uids. The directory may be slow to answer, and the lab's users are in these files.
sub accounts {
    return map { (split /:/)[0, 2] } grep {/\A[^:]+:[^:]*:\d+:/} map { split /\n/, text_or_nothing($_) } '/var/lib/extrausers/passwd', '/etc/passwd';
}

sub subuid_ranges {
    my %uid_of = accounts();
    my @ranges = map { [split /:/] } grep {/\A[^:#]+:\d+:\d+\z/} split /\n/, text_or_nothing('/etc/subuid');
    return map { $_->[0] =~ /\A\d+\z/ ? $_ : $uid_of{ $_->[0] } ? [$uid_of{ $_->[0] }, @$_[1, 2]] : () } @ranges;
}

sub is_person { my ($uid) = @_; return $uid >= $FIRST_UID && $uid != $NOBODY && $uid != $NO_LOGIN }

# What runs in someone's container, or under their sudo, is theirs.
sub person_of {
    my ($pid, $uid, $ranges) = @_;
    my ($range) = grep { $uid >= $_->[1] && $uid < $_->[1] + $_->[2] } @$ranges;
    my $person = $range ? $range->[0] : is_person($uid) ? $uid : text_of("/proc/$pid/loginuid") || 0;
    return is_person($person) ? $person : $uid;
}

# People's processes, containers and whatever is on the GPU; never the system's own services.
sub jobs {
    my (%gpu_bytes) = @_;
    opendir my $all, '/proc' or die "cannot list the processes: $!\n";
    my (@ranges, %person_with, @jobs) = subuid_ranges();
    for my $pid (grep {/\A\d+\z/} readdir $all) {
        my ($name, $uid, $own, $shared) = text_or_nothing("/proc/$pid/status") =~ /\AName:\t(.*?)\n.*^Uid:\s+(\d+).*^RssAnon:\s+(\d+).*^RssShmem:\s+(\d+)/ms
            or next;
        my $person = is_person($uid) ? $person_with{$uid} //= person_of($pid, $uid, \@ranges) : person_of($pid, $uid, []);
        next if !$gpu_bytes{$pid} && !is_person($person) && text_or_nothing("/proc/$pid/cgroup") !~ /docker-|libpod-|kubepods/;
        push @jobs, { pid => $pid, name => $name =~ s/[^ -~]/?/gr, person => $person, rss => 1024 * ($own + $shared), gpu => $gpu_bytes{$pid} // 0 };
    }
    return @jobs;
}

# Bytes a second from and to NFS servers since the last call; -1 without one. Mounts can share their counters.
sub traffic {
    my %is_counted;
    my @now = ((split ' ', text_or_nothing('/proc/uptime'))[0], 0, 0);
    for my $counters (grep { !$is_counted{$_}++ } text_or_nothing('/proc/self/mountstats') =~ /^\tbytes:\t(.*)/mg) {
        $now[$_] += (split ' ', $counters)[ 3 + $_ ] for 1, 2;
    }
    my @then = split ' ', text_or_nothing($TRAFFIC);
    open my $file, '>', $TRAFFIC or return (-1, -1);
    print {$file} "@now\n";
    close $file or return (-1, -1);
    my $seconds = @then == 3 ? $now[0] - $then[0] : 0;
    return map { $seconds <= 0 || $seconds > $OLDEST_TRAFFIC ? -1 : $now[$_] < $then[$_] ? 0 : int(($now[$_] - $then[$_]) / $seconds) } 1, 2;
}

sub idle_seconds {
    my $folder;
    my @terminals = opendir($folder, '/dev/pts') ? map {"/dev/pts/$_"} grep {/\A\d+\z/} readdir $folder : ();
    my ($last) = sort { $b <=> $a } time - int((split ' ', text_or_nothing('/proc/uptime'))[0]), map { (stat)[9] // () } @terminals, '/var/log/wtmp';
    return time > $last ? time - $last : 0;
}

# Nothing if it fails. A driver that hangs must not hide the rest.
sub gpu_answer {
    local $ENV{PATH} = "/usr/local/bin:$ENV{PATH}";
    grep { -x "$_/nvidia-smi" } split /:/, $ENV{PATH} or return '';
    open my $answer, '-|', 'timeout', '-s', 'KILL', 3, gpu_command() or return;
    my $text = do { local $/ = undef; readline $answer };
    return close $answer ? $text : ();
}

# TOTAL AVAILABLE GPU-PERCENT READ WRITTEN IDLE FAULT, and then LOGIN GPU RSS for each of the lab's users who
# has a process, and for any other account that holds much.
sub use_sample {
    my ($gpu, %held) = gpu_answer();
    my $fault = defined $gpu ? '' : 'nvidia-smi fails';
    $gpu //= '';
    my ($total, $available) = memory_in(text_or_nothing('/proc/meminfo'));
    my ($percent) = sort { $b <=> $a } -1, $gpu =~ /^gpu .*, *(\d+)$/mg;
    my %login_of = reverse accounts();
    my %is_user = map { $_ => 1 } text_or_nothing('/var/lib/sparklab-host/users') =~ /^(\d+)$/mg;
    delete $is_user{ $ENV{SUDO_UID} // '' };
    for my $job (jobs(gpu_bytes_in($gpu))) {
        $held{ $job->{person} }{$_} += $job->{$_} for qw(gpu rss);
    }
    my @shown = grep { $is_user{$_} || $held{$_}{gpu} || $held{$_}{rss} > $total / 100 } keys %held;
    return $total, $available, $percent, traffic(), idle_seconds(), $fault,
        map { ($login_of{$_} // $_, @{ $held{$_} }{qw(gpu rss)}) }
        sort { $held{$b}{gpu} + $held{$b}{rss} <=> $held{$a}{gpu} + $held{$a}{rss} } @shown;
}

1;
