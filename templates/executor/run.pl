# Programs and signals.
use strict;
use warnings;

sub start {
    my ($streams, $program, @arguments) = @_;
    my $child = fork // die "cannot start a process: $!\n";
    return $child if $child;
    open STDIN, '<&', $streams->[0] and open STDOUT, '>&', $streams->[1] and open STDERR, '>&', $streams->[2] or exit 126;
    local $SIG{__WARN__} = sub { };
    exec {$program} $program, @arguments or print {*STDERR} "cannot run $program: $!\n";
    exit 127;
}

# Gives the exit status and what the program wrote to either stream.
sub run_ask {
    my ($input, @command) = @_;
    my (@theirs, @ours);
    pipe $theirs[0], $ours[0] and pipe $ours[1], $theirs[1] and pipe $ours[2], $theirs[2] or die "cannot make a pipe: $!\n";
    my $child = start(\@theirs, @command);
    my @texts = ($input, '', '');
    @theirs = ();
    while ($ours[1] || $ours[2]) {
        undef $ours[0] if !length $texts[0];
        my ($writable, $readable) = ('', '');
        vec($_ ? $readable : $writable, fileno $ours[$_], 1) = 1 for grep { $ours[$_] } 0 .. 2;
        select($readable, $writable, undef, undef) > 0 or next;
        substr $texts[0], 0, syswrite($ours[0], $texts[0], 4096) // length $texts[0], '' if $writable =~ /[^\0]/;
        for my $stream (grep { $ours[$_] && vec $readable, fileno $ours[$_], 1 } 1, 2) {
            sysread $ours[$stream], $texts[$stream], 1 << 16, length $texts[$stream] or undef $ours[$stream];
        }
    }
    @ours = ();
    waitpid $child, 0;
    return $? & 127 ? 128 + ($? & 127) : $? >> 8, @texts[1, 2];
}

sub run_program {
    my ($input, @command) = @_;
    my ($status, $out, $err) = run_ask($input, @command);
    return $status, $out, $err if !$status;
    my $said = "$out$err" =~ s/\s+\z//r || "$command[0] ended with status $status";
    die((length $said < 400 ? $said : '...' . substr $said, -400) . "\n");
}

# It outlives the executor, and holds none of its pipes.
sub run_detached {
    my @command = @_;
    system('setsid', '-f', @command) == 0 or die "cannot start $command[0]\n";
    return;
}

sub run_signal {
    my ($signal, $pid) = @_;
    $pid > 1 and kill $signal, $pid or die "$!\n";
    return;
}
