# Reads a host's logs and its tracer's spool from where the last collection stopped, and prints one
# page in the form that libspark/jobs/audit/parse.c describes. It follows messages.pl.
#
# A position is "KIND,TIME,PLACE...". When its place is gone, reading goes on after its time, and the
# time in between is reported as a gap.
use strict;
use warnings;
use POSIX ();

our (%given, %wants);
my $room = $given{page_bytes};
# A page ends after so many entries even if none of them mattered, so that the host never seems dead.
my $entries_left = 200_000;

my $nothing_newer = 'its log has lost its place and holds nothing newer: is its clock right?';

sub now { return 1000 * time }

sub encoded {
    my ($text) = @_;
    return '-' if !defined $text || $text eq '';
    return '%2D' if $text eq '-';
    # Without its colon, no text can pass for one of the script's own lines.
    return substr($text, 0, 4096) =~ tr/\0/?/r =~ s/([^!-\$&-9;-~])/sprintf('%%%02X', ord $1)/ger;
}

sub put {
    my $line = join(' ', map { encoded($_) } @_) . "\n";
    $room -= length $line;
    print $line;
}

sub put_gap {
    my ($since, $until, $why) = @_;
    put($since < $until ? $since : $until, 'gap', $until, undef, undef, $why);
}

sub page_is_full { return $room <= 0 || $entries_left <= 0 }
sub put_end { put('@end', $_[0], $_[1] ? 'stuck' : page_is_full() ? 'more' : 'done', $_[1]) }

# One entry in the format of `journalctl -o export`.
sub read_entry {
    my ($journal) = @_;
    my %entry;
    while (defined(my $line = <$journal>)) {
        return \%entry if $line eq "\n";
        chomp $line;
        my ($name, $value) = split /=/, $line, 2;
        if (!defined $value) {
            read($journal, my $size, 8) == 8 or return;
            read $journal, $value, 1 + unpack 'Q<', $size;
            chop $value;
        }
        $entry{$name} //= $value;
    }
    return;
}

# Anyone can log under a daemon's name, but journald knows who it was. sudo logs as its caller.
sub is_genuine {
    my ($entry, $who) = @_;
    my $uid = $entry->{_UID} // return;
    return 1 if $uid == 0;
    return if $entry->{SYSLOG_IDENTIFIER} ne 'sudo' || ($entry->{_COMM} // 'sudo') ne 'sudo';
    return $uid == (getpwnam($who) // -1);
}

sub take_entry {
    my ($entry, $time) = @_;
    my ($program, $message) = map { $_ // '' } @$entry{qw(SYSLOG_IDENTIFIER MESSAGE)};
    if (($entry->{_TRANSPORT} // '') eq 'driver' && $message =~ /\ASuppressed \d+ messages from (?:ssh|nfs|session|getty|user\@)/) {
        # journald says so with the next message that it lets through; its window is 30 seconds.
        return put_gap($time - 30_000, $time, "journald: $message");
    }
    my @event = event_of($program, $message) or return;
    put($time, @event) if is_genuine($entry, $event[1]);
}

sub oldest_entry_time {
    open my $journal, '-|', qw(journalctl --quiet --no-pager -o export --output-fields=_UID) or return 0;
    return ((read_entry($journal) // {})->{__REALTIME_TIMESTAMP} // 0) / 1000;
}

sub read_journal {
    my ($kind, $last, $cursor) = split /,/, $given{log_position}, 3;
    undef $cursor if ($kind // '') ne 'journal';
    my $is_lost = defined $kind;
    my $floor = $last // $given{log_covered} - 1;
    put(qw(@log log journal));
    $is_lost ||= oldest_entry_time() > $given{log_covered};
    open my $journal, '-|', qw(journalctl --quiet --no-pager --all -o export),
        '--output-fields=MESSAGE,SYSLOG_IDENTIFIER,_UID,_COMM,_TRANSPORT',
        $cursor ? "--cursor=$cursor" : '--since=@' . int($floor / 1000)
        or return put_end(undef, "cannot run journalctl: $!");
    my $position;
    while (!page_is_full() && (my $entry = read_entry($journal))) {
        my $time = int($entry->{__REALTIME_TIMESTAMP} / 1000);
        $entries_left--;
        if ($cursor && $entry->{__CURSOR} eq $cursor) {
            ($is_lost, $floor) = (0, 0);
            next;
        }
        next if !$position && $time <= $floor;
        put_gap($given{log_covered}, $time, 'the journal no longer goes back to the last collection') if $is_lost;
        ($is_lost, $position) = (0, "journal,$time,$entry->{__CURSOR}");
        take_entry($entry, $time);
    }
    return put_end($position) if page_is_full();
    put_end($position, !close $journal ? "journalctl failed with status $?" : $is_lost ? $nothing_newer : undef);
}

sub open_log {
    my ($path) = @_;
    my $file;
    return $path =~ /\.gz\z/ ? open($file, '-|', 'gzip', '-dc', '--', $path) && $file : open($file, '<', $path) && $file;
}

# A file is known by its first line, which stays the same when it is renamed, copied or compressed.
sub name_of { return unpack 'H240', $_[0] }

# The files that are still to read, oldest first and open, so that a rotation cannot move them now.
sub open_from {
    my ($name, $offset, @paths) = @_;
    my @files;
    for my $path (reverse @paths) {
        my $file = open_log($path) or die "cannot read $path: $!\n";
        my $first = <$file> // next;
        next if $first !~ /\n\z/ || grep { $_->{name} eq name_of($first) } @files;
        unshift @files, { handle => $file, name => name_of($first), first => $first, offset => 0 };
        next if $files[0]{name} ne ($name // '');
        my $left = $offset - length $first;
        $left = 0 if -f $file && -s $file >= $offset && seek $file, $offset, 0;
        while ($left > 0) { $left -= read($file, my $skipped, $left < 1 << 20 ? $left : 1 << 20) || return (0, @files[ 1 .. $#files ]) }
        @{ $files[0] }{qw(first offset)} = (undef, $offset);
        return (1, @files);
    }
    return (0, @files);
}

# Adds the lines that follow to one that has been read, as far as the page has room.
sub add_more_lines {
    my ($handle, $lines) = @_;
    defined read $handle, $$lines, $room < 1 << 16 ? $room : 1 << 16, length $$lines or die "cannot read: $!\n";
    $$lines .= <$handle> // '' if substr($$lines, -1) ne "\n";
}

sub last_line_of { return substr $_[0], 1 + rindex $_[0], "\n", length($_[0]) - 2 }

# Gives each whole line after the position to `take`, and returns the new position. A log that is
# `in_bulk` gets many at once.
sub follow {
    my (%log) = @_;
    my ($kind, $last, $name, $offset) = split /,/, $log{position};
    my ($found, @files) = open_from(($kind // '') eq $log{kind} ? $name : undef, $offset, @{ $log{paths} });
    my $oldest = @files ? $files[0]{first} // '' : '';
    my $starts_late = $log{kind} eq 'trace' ? $oldest =~ /segment (\d+)/ && $1 > 1
        : ($log{time_of}->($oldest) // 0) > $log{covered};
    my $is_lost = $kind ? !$found : $starts_late;
    my $floor = $found ? undef : $last // $log{floor};
    my ($position, $latest);
    for my $file (@files) {
        my $handle = $file->{handle};
        while (!page_is_full() && defined(my $line = delete $file->{first} // <$handle>)) {
            add_more_lines($handle, \$line) if $log{in_bulk} && !defined $floor && substr($line, -1) eq "\n";
            my $unfinished = substr $line, 1 + rindex($line, "\n"), length $line, '';
            last if $line eq '';
            $entries_left -= $line =~ tr/\n//;
            $file->{offset} += length $line;
            if (defined $floor) {
                my $time = $log{time_of}->($line) // 0;
                $position = $file if !$is_lost;
                $entries_left++ if $is_lost;
                next if $time <= $floor;
                put_gap($log{covered}, $time, $log{loss}) if $is_lost;
                undef $floor;
            }
            ($position, $latest) = ($file, $line);
            $log{take}->($line);
            last if $unfinished ne '';
        }
    }
    die "$nothing_newer\n" if $is_lost && defined $floor;
    return if !$position || !defined $latest && !page_is_full();
    $last = ($latest && $log{time_of}->(last_line_of($latest))) // $last // $log{floor};
    return join ',', $log{kind}, $last, @$position{qw(name offset)};
}

my %month = map { (qw(Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec))[$_] => $_ } 0 .. 11;

sub days_since_1970 {
    my ($year, $month, $day) = @_;
    ($year, $month) = ($year - 1, $month + 12) if $month < 3;
    return 365 * $year + int($year / 4) - int($year / 100) + int($year / 400) + int((153 * ($month - 3) + 2) / 5) + $day - 719_469;
}

sub syslog_time {
    local $_ = shift;
    if (/\A(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(\.\d+)?(?:Z|([+-])(\d\d):(\d\d)) /) {
        my $zone = $8 ? ($8 eq '-' ? -60 : 60) * (60 * $9 + $10) : 0;
        return 1000 * (86_400 * days_since_1970($1, $2, $3) + 3600 * $4 + 60 * $5 + $6 - $zone) + int(1000 * ($7 // 0));
    }
    my ($name, $day, @clock) = /\A(\w{3}) +(\d+) (\d\d):(\d\d):(\d\d) / or return;
    # The old format has no year: it is the last one that does not put the line in the future.
    for my $year (map { (localtime)[5] - $_ } -1 .. 1) {
        my $time = POSIX::mktime(reverse(@clock), $day, $month{$name} // return, $year, 0, 0, -1);
        return 1000 * $time if $time && $time < time + 86_400;
    }
    return;
}

# Oldest first, whether logrotate numbers them or dates them.
sub rotations {
    my ($path) = @_;
    my %age = map { /\A\Q$path\E(?:\.(\d+)|-(\d+))?(?:\.gz)?\z/ ? ($_ => $1 // ($2 ? 1 / $2 : -1)) : () } glob "$path*";
    return [ sort { $age{$b} <=> $age{$a} } keys %age ];
}

sub take_syslog_line {
    my ($line) = @_;
    my ($program, $message) = $line =~ /\A(?:\S+|\w{3} +\d+ \S+) \S+ ([^\s:\[]+)(?:\[\d+\])?: (.*)/ or return;
    my $times = $message =~ s/\Amessage repeated (\d{1,4}) times: \[ (.*)\]\z/$2/ ? $1 : 1;
    my @event = event_of($program, $message) or return;
    my $time = syslog_time($line) // return;
    put($time, @event) for 1 .. $times;
}

sub read_log {
    my $position = eval { follow(@_) };
    return ($position, $@ =~ s/\n\z//r);
}

sub read_syslog {
    my $paths = rotations('/var/log/auth.log');
    put(qw(@log log syslog));
    return put_end(undef, 'it runs no journald, and has no /var/log/auth.log') if !@$paths;
    my ($position, $failure) = read_log(kind => 'syslog', position => $given{log_position}, covered => $given{log_covered},
        floor => $given{log_covered} - 1000, paths => $paths, time_of => \&syslog_time, take => \&take_syslog_line,
        loss => 'the log no longer goes back to the last collection');
    # The login for this very collection must have left a line.
    $failure ||= 'nothing writes to /var/log/auth.log' if $given{ssh_user} && !grep { (stat)[9] > time - 120 } @$paths;
    put_end($position, $failure);
}

sub ganesha_time {
    my ($day, $month, $year, @clock) = $_[0] =~ m{\A(\d\d)/(\d\d)/(\d{4}) (\d\d):(\d\d):(\d\d) } or return;
    return 1000 * (POSIX::mktime(reverse(@clock), $day, $month - 1, $year - 1900, 0, 0, -1) // return);
}

sub read_ganesha_log {
    my $paths = rotations('/var/log/ganesha/ganesha.log');
    return if !@$paths;
    put(qw(@log ganesha ganesha));
    put_end(read_log(kind => 'ganesha', position => $given{ganesha_position}, covered => $given{ganesha_covered},
        floor => $given{ganesha_covered} - 1000, paths => $paths, time_of => \&ganesha_time,
        take => sub { my @event = ganesha_event($_[0]); put(scalar ganesha_time($_[0]), @event) if @event },
        loss => "Ganesha's log no longer goes back to the last collection"));
}

sub first_line_of {
    open my $file, '<', $_[0] or return '';
    return (<$file> // '') =~ s/\n\z//r;
}

sub tracer_error {
    my ($alive) = first_line_of("$given{spool}/alive") =~ /\A(\d+)\z/;
    return if !$given{traced} || $alive && $alive > now() - 30_000 && -e '/run/sparklab-trace/attached';
    return 'the tracer does not run: ' . (first_line_of("$given{spool}/failure") || '`sparklab apply` starts it');
}

# The tracer flushes once a second. What was done before this collection began must be in it.
sub wait_for_flush {
    my $before = first_line_of("$given{spool}/alive");
    for (1 .. 100) {
        return if first_line_of("$given{spool}/alive") ne $before;
        select undef, undef, undef, 0.05;
    }
}

sub read_spool {
    my @segments = sort glob "$given{spool}/*.log";
    return if !$given{traced} && !@segments;
    my $error = tracer_error();
    my $is_near_end = $given{trace_position} !~ /,(\d+)\z/ || !@segments || -s $segments[-1] < $1 + $room;
    wait_for_flush() if $given{traced} && !$error && $is_near_end;
    put(qw(@log trace trace));
    my ($position, $failure) = read_log(kind => 'trace', position => $given{trace_position},
        covered => $given{trace_covered}, floor => 0, paths => [ sort glob "$given{spool}/*.log" ],
        time_of => sub { $_[0] =~ /\A#?(\d+) / ? $1 : undef },
        in_bulk => 1, take => sub { $room -= length $_[0]; print $_[0] =~ s/^#.*\n//mgr },
        loss => 'the spool no longer goes back to the last collection; see audit.spool_megabytes');
    put_end($position, $failure || (page_is_full() ? undef : $error));
}

-S '/run/systemd/journal/socket' ? read_journal() : read_syslog();
read_ganesha_log() if $given{backend} eq 'ganesha';
read_spool() if $wants{mounts};
close STDOUT or die "cannot write: $!\n";
