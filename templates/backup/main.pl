# Backs this server up with restic, and brings its files back. It goes by the list that
# plan/backup.c writes, so it needs no controller. Prints lines "problem", "note" or "done", a tab
# and a text.
#
#   main.pl run | check | begin [TIME] | fill | folder KIND PROJECT TIME [PATH]
package Backup;

use strict;
use warnings;
use Fcntl qw(:flock O_WRONLY O_CREAT O_SYNC O_TRUNC);
use POSIX ();

my $HERE = __FILE__ =~ s{/[^/]*\z}{}r;
my $SNAPSHOTS = "$HERE/../snapshots/library.pl";
my ($PATIENCE, $MOST_LINES) = (3 * 60 * 60, 20);
my (%list, $messages);

sub own_path { my ($name) = @_; return "$HERE/$name" }

# Gives nothing for a file that cannot be read.
sub read_text {
    my ($path) = @_;
    open my $file, '<', $path or return;
    my $text = do { local $/ = undef; readline $file };
    close $file or return;
    return $text;
}

sub write_text {
    my ($path, $text) = @_;
    my $file;
    sysopen $file, "$path.new", O_WRONLY | O_CREAT | O_TRUNC | O_SYNC, oct 600 and syswrite($file, $text) == length $text
        and close $file and rename "$path.new", $path or die "cannot write $path: $!\n";
    return;
}

sub names_in {
    my ($path) = @_;
    opendir my $folder, $path or return $!{ENOENT} ? () : die "cannot read $path: $!\n";
    return grep { !/\A\.\.?\z/ } readdir $folder;
}

sub output_of {
    my ($program, @arguments) = @_;
    my ($out, $err) = (unnamed_file(), unnamed_file());
    my $child = fork // die "cannot start a process: $!\n";
    $child or open STDOUT, '>&', $out and open STDERR, '>&', $err and exec {$program} $program, @arguments or POSIX::_exit(127);
    waitpid $child, 0;
    die +((split /\n/, all_of($err))[0] // "$program failed") . "\n" if $?;
    return all_of($out);
}

sub remove_tree { my ($path) = @_; return output_of(qw(rm -rf --one-file-system --), $path) }

sub say_line {
    my ($level, $text) = @_;
    return syswrite $messages, "$level\t" . ($text =~ s/\s+\z//r =~ tr/\n\t/  /r) . "\n";
}

sub read_list {
    %list = ();
    for my $line (split /\n/, read_text("$HERE/list") // die "cannot read $HERE/list: $!\n") {
        my ($word, @fields) = split /\t/, $line;
        push @{ $list{$word} }, \@fields;
    }
    return;
}

sub listed { my ($word) = @_; return map { $_->[0] } @{ $list{$word} // [] } }
sub setting { my ($word) = @_; return (listed($word))[0] }

# Homes, exports and archives. Their number is the project id. A former export has left its folder.
sub items {
    my @items;
    for my $word (qw(home export former archive)) {
        my %kind = $word eq 'former' ? (kind => 'export', is_former => 1) : (kind => $word);
        push @items, { %kind, name => $_->[0], number => $_->[1], path => $_->[2], uid => $_->[3] // 0, gid => $_->[4] // 0 }
            for @{ $list{$word} // [] };
    }
    return @items;
}

# Those of someone who has come back only count from their purge on.
sub purged_among {
    my @backups = @_;
    my %purged_before = map { $_->[0] => $_->[1] || ~0 } @{ $list{purged} // [] };
    return grep { $_->{kind} ne 'state' && $_->{at} < ($purged_before{ $_->{number} } // 0) } @backups;
}

sub without_purged {
    my @backups = @_;
    my %is_purged = map { $_ => 1 } purged_among(@backups);
    return grep { !$is_purged{$_} } @backups;
}

sub key_of { my ($item) = @_; return "$item->{kind}-$item->{number}" }
sub label_of { my ($item) = @_; return $item->{kind} eq 'export' ? "the export $item->{name}" : "the $item->{kind} of $item->{name}" }

sub by_key {
    my @backups = @_;
    my %series;
    push @{ $series{ key_of($_) } }, $_ for @backups;
    return \%series;
}

sub time_text { my ($time) = @_; return POSIX::strftime('%Y-%m-%dT%H:%M:%SZ', gmtime $time) }

sub require_files {
    my $mark = setting('mark');
    -e $mark or die "$mark is missing, so the files may be lost or not mounted, and the backups are left as they are\n";
    return;
}

# One that fails stops no other. restic spends most of a small backup in waiting.
sub side_by_side {
    my ($verb, $work, @items) = @_;
    my %running;
    while (@items || %running) {
        if (@items && keys %running < setting('parallel')) {
            my $item = shift @items;
            my $child = fork // die "cannot start a process: $!\n";
            if (!$child) {
                my $is_told = eval { $work->($item); 1 } || say_line('problem', "cannot $verb " . label_of($item) . ": $@");
                POSIX::_exit($is_told ? 0 : 1);
            }
            $running{$child} = $item;
        } elsif (my $item = delete $running{ +wait }) {
            say_line('problem', "cannot $verb " . label_of($item) . ': the work was cut off') if $?;
        }
    }
    return;
}

sub said {
    my ($level) = @_;
    return all_of($messages) =~ /^$level\t(.*)/mg;
}

sub abridged {
    my @lines = @_;
    return @lines > $MOST_LINES ? (@lines[0 .. $MOST_LINES - 1], 'and ' . (@lines - $MOST_LINES) . ' more') : @lines;
}

# Trying the wrong key first would double the time that each restic takes to start.
sub open_repository {
    use_repository(read_text("$HERE/access") // die("cannot read $HERE/access: $!\n"), $PATIENCE, '--cache-dir', "$HERE/cache");
    my $basis = join ' ', (stat "$HERE/access")[1, 10];
    my ($key) = (read_text("$HERE/key") // '') =~ /\A\Q$basis\E (\w+)/;
    if (!$key) {
        ($key) = restic({}, qw(key list --no-lock --json)) =~ /"current":true,"id":"(\w+)"/;
        write_text("$HERE/key", "$basis $key") if $key;
    }
    return hint_at_key($key // '');
}

# A file is loaded into the present package, and the names of the snapshots' library stay apart.
sub load_snapshots {
    package main;    ## no critic (MultiplePackages)
    return require $SNAPSHOTS;
}

sub main {
    my ($verb, @arguments) = @_;
    my %work = (run => \&run_backup, check => \&check_backups, begin => \&begin_restore, fill => \&fill_server, folder => \&restore_folder);
    # A server that awaits its restore has no snapshots yet.
    my $result = -e $SNAPSHOTS && { run => 'backup', check => 'check' }->{$verb};
    require "$HERE/$_.pl" for qw(restic save retention check restore);    ## no critic (RequireBareword)
    load_snapshots() if $result;
    $messages = unnamed_file();
    fcntl $messages, Fcntl::F_SETFL(), Fcntl::O_APPEND() or die "cannot append to a temporary file: $!\n";
    my $lock;
    sysopen $lock, "$HERE/lock", O_WRONLY | O_CREAT, oct 600 and flock $lock, LOCK_EX or die "cannot lock $HERE/lock: $!\n";
    eval { read_list(); open_repository(); $work{$verb}->(@arguments); 1 } or say_line('problem', $@);
    my ($problems, $notes) = map { [abridged(said($_))] } qw(problem note);
    print map({"problem\t$_\n"} @$problems), map({"note\t$_\n"} @$notes), map {"done\t$_\n"} said('done');
    ::write_result($result, $problems, $notes) if $result;
    return @$problems ? 1 : 0;
}

local @ENV{qw(PATH LC_ALL)} = ('/usr/sbin:/usr/bin:/sbin:/bin', 'C');
umask 077;
exit main(@ARGV);
