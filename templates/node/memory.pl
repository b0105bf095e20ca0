# Ends the process that holds the memory, before the machine freezes for want of it. A GB10's GPU takes
# the machine's own memory, but no RSS and no cgroup shows that, so the kernel would pick another.
#
# The argument is the floor in bytes. jobs/audit/messages.c reads what this prints.
use strict;
use warnings;
use Fcntl qw(O_WRONLY O_CREAT O_TRUNC O_NONBLOCK O_NOCTTY);

my $NOTES = '/etc/sparklab-node/ended';
# A job has been seen to take all of a Spark's memory in four seconds.
my ($SECONDS_TO_FILL, $SHORTEST_PAUSE, $LONGEST_PAUSE) = (4, 0.05, 1);
my ($meminfo, $total, %gpu, %listing);
require(__FILE__ =~ s/memory\.pl\z/use.pl/r);

sub text_of {
    my ($path) = @_;
    sysopen my $file, $path, 0 or return '';
    my $text = '';
    1 while sysread $file, $text, 1 << 16, length $text;
    return $text;
}

sub available {
    sysseek $meminfo, 0, 0 and sysread $meminfo, my $text, 256 or die "cannot read /proc/meminfo: $!\n";
    ($total, my $available) = memory_in($text);
    # ZFS gives its cache back on demand, and the kernel does not count it as available.
    my %cache = text_of('/proc/spl/kstat/zfs/arcstats') =~ /^(c_min|size) +\d+ +(\d+)$/mg;
    return $available + (%cache && $cache{size} > $cache{c_min} ? $cache{size} - $cache{c_min} : 0);
}

sub pause { my ($seconds) = @_; return select my $nothing, undef, undef, $seconds }
sub size_text { my ($bytes) = @_; return $bytes < 1 << 30 ? int($bytes / (1 << 20)) . 'M' : sprintf '%.1fG', $bytes / (1 << 30) }

# Its state, and when it started, which tells it from a later one with its pid.
sub life_of { my ($pid) = @_; return (split ' ', text_of("/proc/$pid/stat") =~ s/.*\)//sr)[0, 19] }

# nvidia-smi may hang when memory is short, so nothing waits for it. A GPU that has a total has
# memory of its own, and what it holds is not the machine's.
sub start_listing {
    my ($available) = @_;
    pipe my $ours, my $theirs or return;
    my $child = fork // return;
    if (!$child) {
        local $SIG{CHLD} = 'DEFAULT';
        setpgrp;
        open STDOUT, '>&', $theirs and open STDERR, '>', '/dev/null' or exit 1;
        exec(gpu_command()) or exit 1;
    }
    return %listing = (from => $ours, group => $child, text => '', at => $available, began => time);
}

sub go_on_listing {
    my ($seconds) = @_;
    $listing{from} or return pause($seconds);
    vec(my $ready = '', fileno $listing{from}, 1) = 1;
    select($ready, undef, undef, $seconds) > 0 or return;
    sysread $listing{from}, $listing{text}, 1 << 16, length $listing{text} or delete $listing{from};
    # After a failure, the last list is the best there is.
    my %bytes = $listing{text} =~ /^gpu \d/m ? () : gpu_bytes_in($listing{text});
    %gpu = map { $_ => [(life_of($_))[1] // 0, $bytes{$_}] } keys %bytes if %bytes || $listing{text} =~ /^gpu /m;
    return;
}

# The largest process, if its owner holds enough to matter.
sub choose_victim {
    my @jobs = jobs(map { $gpu{$_}[0] eq ((life_of($_))[1] // '') ? ($_ => $gpu{$_}[1]) : () } keys %gpu);
    my %held;
    $held{ $_->{person} } += $_->{bytes} = $_->{rss} + $_->{gpu} for @jobs;
    my ($victim) = sort { $b->{bytes} <=> $a->{bytes} } grep { $held{ $_->{person} } >= $total / 20 } @jobs;
    return $victim;
}

# On their terminals, and at their next logins.
sub tell_owner {
    my ($victim, $why) = @_;
    my ($uid, $text) = ($victim->{person}, "process $victim->{pid} was ended before the machine ran out of memory: $why");
    mkdir $NOTES, oct 711;
    if (sysopen my $note, "$NOTES/$uid.new", O_WRONLY | O_CREAT | O_TRUNC, oct 400) {
        syswrite $note, time . " $text\n" and chown $uid, 0, $note and rename "$NOTES/$uid.new", "$NOTES/$uid";
    }
    opendir my $terminals, '/dev/pts' or return;
    for my $path (grep { ((stat)[4] // -1) == $uid } map {"/dev/pts/$_"} grep {/\A\d+\z/} readdir $terminals) {
        sysopen my $terminal, $path, O_WRONLY | O_NONBLOCK | O_NOCTTY or next;
        syswrite $terminal, "\r\nsparklab: your $text\r\n";
    }
    return;
}

# A list that is on its way knows better, as long as there is time to wait for it.
sub relieve {
    my ($floor) = @_;
    for (my $tries = 60; $tries-- && available() > $floor / 4; go_on_listing($SHORTEST_PAUSE)) {
        next if $listing{from};
        last if abs($listing{at} - available()) < $total / 50;
        start_listing(available());
    }
    my $left = 'only ' . size_text(available()) . ' of ' . size_text($total) . ' were left';
    my $victim = choose_victim() or return print "$left, and no process holds much of the rest\n";
    # The job may have ended meanwhile, and another would die for it.
    return if available() >= $floor || !kill 'KILL', $victim->{pid};
    my $on_gpu = $victim->{gpu} ? ', ' . size_text($victim->{gpu}) . ' of it on the GPU' : '';
    my $why = "$victim->{name} held " . size_text($victim->{bytes}) . "$on_gpu, and $left";
    my %login_of = reverse accounts();
    print "ended process $victim->{pid} of ", $login_of{ $victim->{person} } // $victim->{person}, ": $why\n";
    tell_owner($victim, $why);
    for (my $tries = 100; $tries-- && ((life_of($victim->{pid}))[0] // 'Z') ne 'Z' && available() > $floor / 8;) { pause($SHORTEST_PAUSE) }
    return;
}

local @SIG{qw(CHLD PIPE)} = ('IGNORE') x 2;
local $| = 1;
sysopen $meminfo, '/proc/meminfo', 0 or die "cannot read /proc/meminfo: $!\n";
start_listing(available());
my ($floor) = sort { $a <=> $b } $ARGV[0], $total / 8;
# A driver may keep what a process has freed. So at the start, and after each ending, only a further fall counts.
for (my ($level, $counted) = (0, 0);;) {
    my $available = available();
    if ($available < $level) {
        relieve($level);
        $level = 0;
        next;
    }
    $level = $available * 3 / 4 if $level < $available * 3 / 4;
    $level = $floor if $level > $floor;
    kill 'KILL', -$listing{group} if $listing{from} && time - $listing{began} > 30;
    start_listing($available) if !$listing{from} && (abs($available - $listing{at}) > $total / 50 || time - $listing{began} > 60);
    # So that `top` can tell the traffic of the last minute.
    ($counted) = (time, traffic()) if time - $counted > 60;
    my $seconds = $SECONDS_TO_FILL * ($available - $level) / $total;
    go_on_listing($seconds < $SHORTEST_PAUSE ? $SHORTEST_PAUSE : $seconds > $LONGEST_PAUSE ? $LONGEST_PAUSE : $seconds);
}
