# Pieces of logs. jobs/audit/fetch.c and rotation.c choose them, and read the answers.
use strict;
use warnings;

# Gives the bytes, and whether damage ends them early. A file that gzip still writes has its original.
sub log_bytes {
    my ($path, $offset, $count) = @_;
    my ($mode, @source) = $path =~ /\.gz\z/ ? ('-|', qw(gzip -dc --), $path) : ('<', $path);
    open my $file, $mode, @source or die "$!\n";
    $offset = 0 if -f $file && seek $file, $offset, 0;
    $offset -= read($file, my $skipped, $offset < 1 << 20 ? $offset : 1 << 20) || $offset while $offset > 0;
    read($file, my $bytes, $count) // die "$!\n";
    my $is_whole = close $file;
    return $bytes, $is_whole || length $bytes == $count || -e $path =~ s/\.gz\z//r ? 0 : 1;
}

sub log_heads {
    my ($prefix, $head_bytes) = @_;
    return map { ($_, (stat)[9] // 0, log_bytes($_, 0, $head_bytes)) } grep {-f} glob "$prefix*";
}

sub log_await_change {
    my ($path, $before) = @_;
    for (1 .. 100) { (text_of($path) // '') eq $before ? pause(0.05) : last }
    return;
}

# In the format of `journalctl -o export`. Any user can log an entry of any size.
sub journal_entry {
    my ($journal, %entry) = @_;
    while (defined(my $line = readline $journal)) {
        return \%entry if $line eq "\n";
        my ($name, $value) = split /=/, $line, 2;
        chomp $name;
        defined $value or read($journal, $value, 8) == 8 and read $journal, $value, 1 + unpack 'Q<', $value or last;
        $entry{$name} //= substr substr($value, 0, -1), 0, 1 << 14;
    }
    return;
}

# Gives "more" or the program's status, and the named fields of the first entry, of the last that was
# read, and of those with a wanted NAME=VALUE.
sub log_journal {
    my ($room, $most, $names, $wanted, @command) = @_;
    my @names = split /,/, $names;
    my ($read, @page, @held) = (0);
    my %is_wanted = map { $_ => 1 } split ' ', $wanted;
    open my $journal, '-|', @command or die "cannot run $command[0]: $!\n";
    while ($room > 0 && $read < $most && (my $entry = journal_entry($journal))) {
        @held = map { $_ // '' } @$entry{@names};
        next if $read++ && !grep { $is_wanted{"$names[$_]=$held[$_]"} } 0 .. $#names;
        $room -= length "@held";
        push @page, splice @held;
    }
    close $journal;
    return $room > 0 && $read < $most ? $? : 'more', @page, @held;
}
