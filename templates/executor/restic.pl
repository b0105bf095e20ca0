# Runs restic. The servers' own backup program uses this too. `access` is lines NAME=VALUE: the
# repository, the servers' password and the credentials. None of them gets into an argument.
use strict;
use warnings;

my (%environment, @options, @hidden, $ssh_key);
my $patience = 60;

sub unnamed_file {
    my ($text) = @_;
    open my $file, '+>', undef or die "cannot make a temporary file: $!\n";
    syswrite($file, $text) == length $text or die "cannot write a temporary file: $!\n" if defined $text;
    return $file;
}

sub way_to { my ($file) = @_; return "/proc/$$/fd/" . fileno $file }

sub all_of {
    my ($file) = @_;
    seek $file, 0, 0 or die "cannot read a temporary file: $!\n";
    return do { local $/ = undef; readline $file } // '';
}

# restic checks what it reads, so a host that poses as the repository learns and forges nothing.
sub sftp_options {
    my ($repository, $key) = @_;
    my ($host) = $repository =~ m{\Asftp:(//[^/]+|[^:]+)} or return;
    $ssh_key = unnamed_file($key =~ tr/|/\n/r);
    return '-o', join ' ', 'sftp.command=ssh -o BatchMode=yes -o IdentitiesOnly=yes -o ServerAliveInterval=60',
        '-o StrictHostKeyChecking=accept-new -i', way_to($ssh_key), '-s --', $host =~ s{\A//}{ssh://}r, 'sftp';
}

# The seconds are how long to wait for the locks of others.
sub use_repository {
    my ($access, $seconds, @more_options) = @_;
    %environment = map { /\A(\w+)=(.*)/ } split /\n/, $access;
    my $key = delete $environment{SSH_KEY};
    @options = (@more_options, $key ? sftp_options($environment{RESTIC_REPOSITORY}, $key) : ());
    @hidden = grep { length > 3 } @environment{ grep {/KEY|SECRET|PASS|TOKEN|SAS/} keys %environment },
        $environment{RESTIC_REPOSITORY} =~ m{://[^:/]*:(.*)@|[?,](.*=.*)};
    $patience = $seconds;
    return;
}

sub hint_at_key { ($environment{RESTIC_KEY_HINT}) = @_; return }

sub become_restic {
    my ($how, $out, $err, @arguments) = @_;
    my %inherited = map { $_ => $ENV{$_} } grep { !/\ARESTIC_/ } keys %ENV;
    local %ENV = (%inherited, PATH => "/usr/local/bin:$ENV{PATH}", HOME => (getpwuid $>)[7], %environment, %{ $how->{environment} // {} });
    open STDOUT, '>&', $out and open STDERR, '>&', $err or return;
    ($how->{input} ? open STDIN, '<', $how->{input} : open STDIN, '<', '/dev/null') and chdir($how->{folder} // '/') or return;
    local $SIG{__WARN__} = sub { };
    return exec @{ $how->{within} // [] }, 'restic', @options, @arguments;
}

sub run_restic_once {
    my ($how, @arguments) = @_;
    my ($out, $err) = ($how->{output} // unnamed_file(), unnamed_file());
    my $child = fork // die "cannot start a process: $!\n";
    if (!$child) {
        become_restic($how, $out, $err, @arguments);
        syswrite $err, "cannot run restic ($!): is it installed?\n";
        kill 'KILL', $$;
    }
    waitpid $child, 0;
    my ($status, $said) = ($? & 127 ? 128 : $? >> 8, all_of($err));
    $said =~ s/\Q$_\E/***/g for grep {defined} @hidden;
    return $status, $how->{output} ? '' : all_of($out), $said;
}

# Gives the status and both streams. `restic unlock` only removes the locks of processes that are gone.
sub try_restic {
    my ($how, @arguments) = @_;
    my ($deadline, $pause, @result) = (time + $patience, 0);
    while ((@result = run_restic_once($how, @arguments))[0] && $result[2] =~ /is already locked/ && time < $deadline) {
        sleep $pause;
        $pause += $pause < 30 ? 1 + int rand 2 : 0;
        run_restic_once({ environment => $how->{environment} }, 'unlock');
    }
    return @result;
}

sub restic_said {
    my ($said) = @_;
    my @lines = grep { /\S/ && !/retrying after|\AIs there a repository/ } split /\n/, $said;
    my $text = join '; ', @lines > 3 ? @lines[0, 1, -1] : @lines;
    return length $text ? substr $text =~ s/Fatal: //gr, 0, 600 : 'restic was killed';
}

sub restic {
    my ($how, @arguments) = @_;
    my ($status, $out, $said) = try_restic($how, @arguments);
    die restic_said($said) . "\n" if $status || $said =~ /^ignoring error/m;
    return $out;
}

# The oldest first, each with its tags. These hold nothing that JSON would escape.
sub backups_of {
    my ($lab, @lock) = @_;
    my @backups;
    for my $text (split /(?=\{"time":)/, restic({}, 'snapshots', '--json', @lock, length $lab ? ('--tag', "lab=$lab") : ())) {
        my %backup = (($text =~ /"tags":\[([^\]]*)/)[0] // '') =~ /"(\w+)=([\w.@+-]*)"/g;
        next if (grep { !defined } @backup{qw(lab kind name stamp)}) || grep { ($_ // '') !~ /\A\d+\z/ } @backup{qw(number at)};
        ($backup{$_}) = $text =~ /"$_":"([^"\\\s]*)"/ for qw(id time hostname);
        push @backups, \%backup if $backup{id} && $backup{hostname};
    }
    my @sorted = sort { $a->{at} <=> $b->{at} || $a->{time} cmp $b->{time} } @backups;
    return @sorted;
}

# jobs/backup/calls.c reads the lines. With a lock, it shows that the repository can be written to.
sub restic_list {
    my ($access, $lab, $locks) = @_;
    use_repository($access, 60, '--no-cache');
    return map { join "\t", @$_{qw(id lab hostname kind name number at stamp)}, $_->{incomplete} // '' }
        backups_of($lab, $locks ? () : '--no-lock');
}

# Makes the repository if there is none, and lets the servers' password open it too.
sub restic_prepare {
    my ($access, $password) = @_;
    use_repository($access, 60, '--no-cache');
    my ($status, undef, $said) = try_restic({}, qw(cat config --no-lock));
    return if !$status;
    my $as_administrator = { environment => { RESTIC_PASSWORD => $password } };
    my $is_new = $said =~ /Is there a repository|repository does not exist/;
    $is_new or $said =~ /wrong password/ or die restic_said($said) . "\n";
    restic($as_administrator, 'init') if $is_new;
    my $new = unnamed_file($environment{RESTIC_PASSWORD});
    restic($as_administrator, qw(key add --user sparklab --host servers --new-password-file), way_to($new));
    return $is_new ? 'new' : ();
}

sub restic_fetch_state {
    my ($access, $id, $path) = @_;
    use_repository($access, 60, '--no-cache');
    open my $file, '>', $path or die "cannot write $path: $!\n";
    restic({ output => $file }, qw(dump --no-lock), $id, '/state');
    return close $file;
}

sub words_from {
    my @command = @_;
    open my $output, '-|', @command or die "cannot run $command[0]: $!\n";
    my $text = do { local $/ = undef; readline $output };
    close $output;
    return split /\n/, $text // '';
}

# Its filesystem, and the ZFS pool or the disks beneath that.
sub disks_of {
    my ($path) = @_;
    $path =~ s{/[^/]*\z}{} while length $path && !-e $path;
    my ($type, $source) = split ' ', (words_from(qw(findmnt -rnv -o), 'FSTYPE,SOURCE', '-T', "$path/"))[-1] // '? ?';
    my @disks = -b $source ? grep {/ disk\z/} words_from(qw(lsblk -rnso), 'NAME,TYPE', $source) : ();
    return (stat "$path/")[0], @disks, $type eq 'zfs' ? $source =~ s{/.*}{}r : ();
}

# For a repository that is a folder. Gives the first of the lab's folders that is on the same disk.
sub restic_check_folder {
    my ($folder, @own) = @_;
    my ($real, @reals) = words_from(qw(realpath -m --), $folder, '/var/lib/sparklab-host', @own);
    index("$real/", "$_/") or die "it is inside $_, which is the lab's own\n" for @reals;
    if (!-e "$real/config" && opendir my $entries, $real) {
        die "it holds other files, and no repository\n"
            if grep { !/\A(?:\.\.?|lost\+found|data|index|keys|locks|snapshots)\z/ } readdir $entries;
    }
    my %is_shared = map { $_ => 1 } disks_of($real);
    for my $path (@own) {
        return $path if grep { $is_shared{$_} } disks_of($path);
    }
    return;
}

1;
