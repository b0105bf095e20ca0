# Has restic verify the repository, and restores a sample to compare it with the originals.
use strict;
use warnings;
use List::Util qw(shuffle);

my ($FOLDERS, $FILES) = (5, 20);

# Files that are as they were at the backup. A folder that has changed since may have been renamed.
sub sample_of {
    my ($tree, $unchanged_since) = @_;
    my @unchanged = $unchanged_since ? ('-newerct', '@' . ($unchanged_since - 1), qw(-prune -o)) : ();
    my @names = split /\0/, output_of(qw(find -H), $tree, qw(-mindepth 1 -name), stage_name(), qw(-prune -o), @unchanged,
        qw(-type f -size -256M -printf %P\0));
    return grep {defined} (shuffle grep { !/[^[:print:]]|[][*?\\\$]|\s\z/ } @names)[0 .. $FILES - 1];
}

sub traits_of { my ($path) = @_; return join ' ', (lstat $path)[2, 4, 5, 7, 9] }

sub compare_sample {
    my ($item, $backup, $local) = @_;
    my $snapshot = $local && (grep { $_ == $backup->{at} } @{ $local->{times} }) && ::open_snapshot($local, $backup->{at});
    my $tree = $snapshot ? $snapshot->{path} : $item->{path};
    my @names = sample_of($tree, $snapshot ? 0 : $backup->{at}) or return 0;
    my $stage = open_stage(setting('root'));
    my $copy = way_to($stage) . '/tree';
    remove_tree($copy);
    restic({}, 'restore', $backup->{id}, '--target', $copy, map { ('--include', "/files/$_") } @names);
    for my $name (@names) {
        my ($original, $restored) = ("$tree/$name", "$copy/files/$name");
        next if traits_of($original) eq traits_of($restored) && are_same($original, $restored);
        next if !$snapshot && ((lstat $original)[10] // time) >= $backup->{at} - 1;
        die "$name does not come back as it was\n";
    }
    return scalar @names;
}

# Only the controller can decrypt it.
sub compare_state {
    my ($series) = @_;
    my ($backup) = sort { $b->{number} <=> $a->{number} } grep { $_->{kind} eq 'state' } map {@$_} values %$series;
    $backup or die "the repository lacks the controller's state\n";
    my $restored = restic({}, 'dump', $backup->{id}, '/state');
    my $sent = read_text(own_path("state/$backup->{number}")) // $restored;
    return $restored eq $sent || die "the controller's state does not come back as it was\n";
}

sub check_backups {
    require_files();
    my $series = by_key(backups_of(setting('lab'), '--no-lock'));
    %$series or die "there is no backup yet; `sparklab backup run` makes one\n";
    my ($status, $out, $said) = try_restic({}, qw(check --quiet --read-data-subset), setting('check_kib') . 'K');
    say_line('problem', 'restic check: ' . restic_said("$said$out")) if $status;
    eval { compare_state($series) } or say_line('problem', $@);

    my %local = map { $_->{project} => $_ } ::folders();
    my ($files, $folders) = (0, 0);
    for my $item (shuffle grep { $_->{kind} ne 'archive' && -d $_->{path} } items()) {
        my $backup = last_whole($item, $series) or next;
        my $count = eval { compare_sample($item, $backup, $local{ $item->{number} }) };
        say_line('problem', label_of($item) . ": $@") if !defined $count;
        $files += $count // 0;
        last if ($count // 1) && ++$folders == $FOLDERS;
    }
    remove_tree(setting('root') . '/' . stage_name());
    return say_line('done', "restored and compared $files files of $folders folders");
}

1;
