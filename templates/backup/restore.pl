# Brings back one folder, or all of a server. Nothing that is there is overwritten.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_DIRECTORY O_NOFOLLOW);

# Snapshots leave out a folder of such a name.
sub stage_name { return '.sparklab-restore.0' }

sub are_same { my @paths = @_; return eval { output_of(qw(cmp -s --), @paths); 1 } }

# Root's folder within one that users may be at work in, and so under its quota. It is only used
# through the handle, and hands nothing down to new files.
sub open_stage {
    my ($parent) = @_;
    my $path = "$parent/" . stage_name();
    mkdir $path, oct 700 or $!{EEXIST} or die "cannot write in $parent: $!\n";
    sysopen my $stage, $path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW or die "cannot open $path: $!\n";
    my ($mode, $uid) = (stat $stage)[2, 4];
    die "$path is in the way\n" if $uid || $mode & oct 77;
    output_of(qw(setfacl -bk), way_to($stage) . '/');
    chmod oct 700, $stage or die "cannot close $path: $!\n";
    return $stage;
}

sub drop_stage {
    my ($stage, $parent) = @_;
    remove_tree(way_to($stage) . '/tree');
    return rmdir "$parent/" . stage_name();
}

sub restorable { return by_key(without_purged(backups_of(setting('lab'), '--no-lock'))) }

sub backup_for {
    my ($item, $series, $time) = @_;
    return (grep { !$time || $_->{at} <= $time } @{ $series->{ key_of($item) } // [] })[-1];
}

# restic 0.14 fills the holes of sparse files.
sub restore_options { return restic({}, qw(help restore)) =~ /--sparse/ ? '--sparse' : () }

# A lost server may have left a lock, and a repository may have been made read-only.
sub fetch {
    my ($item, $backup, $stage, $parent) = @_;
    my $tree = way_to($stage) . '/tree';
    remove_tree($tree);
    if (!eval { restic({}, qw(restore --no-lock), restore_options(), $backup->{id}, '--target', $tree); 1 }) {
        my $cause = $@ =~ s{\Q$tree\E(?:/files)?/?}{}gr;
        drop_stage($stage, $parent);
        die $cause;    ## no critic (RequireCarping)
    }
    output_of(qw(chown -hR), "--from=$backup->{uid}", "+$item->{uid}", $tree) if $backup->{uid} && $backup->{uid} != $item->{uid};
    say_line('note', 'the backup of ' . label_of($item) . ' lacks files that could not be read; an earlier one may have them')
        if $backup->{incomplete};
    return $tree;
}

# A rename cannot cross into another quota.
sub move_entry {
    my ($from, $parent, $name) = @_;
    return if rename $from, "$parent/$name";
    $!{EXDEV} or die "cannot write $parent/$name: $!\n";
    my $stage = open_stage($parent);
    my $copy = way_to($stage) . '/tree';
    remove_tree($copy);
    output_of(qw(cp -aT --reflink=auto --), $from, $copy);
    rename $copy, "$parent/$name" or die "cannot write $parent/$name: $!\n";
    drop_stage($stage, $parent);
    return remove_tree($from);
}

# The folders that apply has made stay. It only enters those that no user could swap for a link.
sub merge {
    my ($from, $to) = @_;
    my ($mode, $uid) = (stat $to)[2, 4];
    my $time = output_of(qw(stat -c @%.9Y --), $from) =~ s/\n//r;
    for my $name (names_in($from)) {
        if (!lstat "$to/$name") {
            move_entry("$from/$name", $to, $name);
        } elsif (-d _ && !$uid && !($mode & oct 22) && !-l "$from/$name" && -d _) {
            merge("$from/$name", "$to/$name");
        } elsif (!eval { output_of(qw(diff -rq --no-dereference --), "$from/$name", "$to/$name"); 1 }) {
            my $free = "$name.restored";
            $free .= '.restored' while lstat "$to/$free";
            move_entry("$from/$name", $to, $free);
            say_line('note', "$to/$name is kept, and the backup's is beside it as $free");
        }
    }
    return output_of(qw(touch -m -d), $time, '--', $to);
}

sub restore_archive {
    my ($item, $backup) = @_;
    my ($folder, $name) = $item->{path} =~ m{(.*)/(.*)};
    output_of(qw(mkdir -p -m 700 --), $folder);
    my $stage = open_stage($folder);
    my $tree = fetch($item, $backup, $stage, $folder);
    my $is_right = -e "$tree/$name";
    merge($tree, $folder) if $is_right;
    drop_stage($stage, $folder);
    output_of('touch', "$folder/.sparklab-" . substr setting('lab'), 0, 8);
    return $is_right;
}

sub restore_beside {
    my ($item, $backup, $path) = @_;
    my ($parent, $name) = $path =~ m{(.*)/(.*)};
    die "$path exists already\n" if lstat $path;
    my $stage = open_stage($parent);
    my $files = fetch($item, $backup, $stage, $parent) . '/files';
    # Old modes may let in those who have been shut out since, so only a home's owner gets in.
    chown @$item{qw(uid gid)}, $files and chmod oct 700, $files or die "cannot close $path: $!\n";
    output_of(qw(mv -nT --), $files, $path);
    my $is_moved = !-e $files;
    drop_stage($stage, $parent);
    return $is_moved || die "$path exists already\n";
}

sub restore_folder {
    my ($kind, $number, $time, $path) = @_;
    require_files();
    my @own = grep { $_->{number} == $number } items();
    my ($item) = $path ? { %{ $own[0] // {} }, kind => $kind } : @own;
    die "this server has nothing of it; run `sparklab apply`\n" if !@own;
    my $backup = backup_for($item, restorable(), $time)
        or die label_of($item) . ' has no backup' . ($time ? ' from ' . time_text($time) . ' or before' : '') . "\n";
    if ($item->{kind} eq 'archive') {
        $path = $item->{path};
        die "$path is still there; `sparklab user restore` unpacks it\n" if -e $path;
        restore_archive($item, $backup) or die "$path has no backup; --to brings back the home from before it was archived\n";
    } else {
        $path ||= "$item->{path}/restored-" . POSIX::strftime('%Y-%m-%d-%H%M%S', localtime $backup->{at});
        restore_beside($item, $backup, $path);
    }
    return say_line('done', label_of($item) . ' as of ' . time_text($backup->{at}) . " is in $path");
}

sub skeleton_in {
    my ($path) = @_;
    return grep { !-l "$path/$_" && -f _ && are_same("$path/$_", "/etc/skel/$_") } names_in('/etc/skel');
}

sub has_files {
    my ($item) = @_;
    return -e $item->{path} if !-d $item->{path};
    my @skeleton = map { ('!', '-path', "./$_") } skeleton_in($item->{path});
    return length output_of('env', '-C', $item->{path}, qw(find . ! -type d), @skeleton, qw(-print -quit));
}

# What is back already is of the time that was asked for first.
sub resume_restore {
    my ($work, $time) = @_;
    my $begun = read_text("$work/time") // die "cannot read $work/time: $!\n";
    return if $begun == $time;
    return write_text("$work/time", $time) if !grep { read_text("$work/$_") =~ /fetched|done/ } names_in($work);
    die 'some folders are back already, so go on ', $begun ? 'with --at ' . time_text($begun) : 'without --at', "\n";
}

# Notes what has outlived the loss, before apply makes the rest. The folder for the work tells it to.
sub begin_restore {
    my ($time) = @_;
    my $work = setting('restoring');
    return resume_restore($work, $time) if -d $work;
    my @backups = backups_of(setting('lab'), '--no-lock');
    grep { $_->{hostname} eq setting('server') } @backups or die "the repository has no backup of this server\n";
    remove_tree("$work.new");
    umask 022;
    output_of(qw(mkdir -p --), setting('root'), listed('adopted'), map { $_->{path} =~ s{/[^/]*\z}{}r } grep { $_->{is_former} } items());
    mkdir "$work.new", oct 700 or die "cannot write in " . setting('root') . ": $!\n";
    write_text("$work.new/time", $time);
    write_text("$work.new/" . key_of($_), 'kept') for grep { has_files($_) } items();
    rename "$work.new", $work or die "cannot create $work: $!\n";
    return;
}

# No apply makes the folder of a former export.
sub copy_top {
    my ($from, $to) = @_;
    my $acl = unnamed_file(output_of(qw(getfacl -np --), $from));
    output_of('chown', "--reference=$from", '--', $to);
    output_of('setfacl', '--set-file=' . way_to($acl), '--', $to);
    return output_of('chmod', "--reference=$from", '--', $to);
}

sub fill_folder {
    my ($item, $progress) = @_;
    my $path = $item->{path};
    mkdir $path, oct 700 if $item->{is_former};
    -d $path or die "apply has not made $path\n";
    my $stage = open_stage($path);
    if ($item->{progress} ne 'fetched') {
        fetch($item, $item->{backup}, $stage, $path);
        unlink "$path/$_" for $item->{kind} eq 'home' ? skeleton_in($path) : ();
        output_of(qw(sync -f --), $path);
        write_text($progress, 'fetched');
    }
    my $files = way_to($stage) . '/tree/files';
    merge($files, $path) if -d $files;
    copy_top($files, $path) if -d $files && $item->{is_former};
    return drop_stage($stage, $path);
}

sub fill_item {
    my ($item) = @_;
    my $progress = setting('restoring') . '/' . key_of($item);
    if ($item->{kind} ne 'archive') {
        fill_folder($item, $progress);
    } elsif (!restore_archive($item, $item->{backup})) {
        return say_line('note', "$item->{path} has no backup");
    }
    output_of(qw(sync -f --), $item->{path});
    return write_text($progress, 'done');
}

sub fill_server {
    my $work = setting('restoring');
    my $time = read_text("$work/time") // die "no restore has begun\n";
    my $series = restorable();
    my (@due, %names);
    for my $item (items()) {
        $item->{progress} = read_text("$work/" . key_of($item)) // '';
        $item->{backup} = backup_for($item, $series, $time);
        next if $item->{is_former} && !$item->{backup};
        my $fate = $item->{progress} eq 'kept' ? 'kept' : $item->{backup} ? 'restored' : 'lost';
        push @{ $names{$fate} }, $item->{name};
        push @due, $item if $fate eq 'restored' && $item->{progress} ne 'done';
    }
    say_line('note', 'these still had files, and are left as they are: ' . join ', ', abridged(@{ $names{kept} })) if $names{kept};
    say_line('note', 'these have no backup: ' . join ', ', abridged(@{ $names{lost} })) if $names{lost};
    side_by_side('restore', \&fill_item, @due);
    return if my @problems = said('problem');
    write_text(setting('mark'), '');
    remove_tree($work);
    return say_line('done', @{ $names{restored} // [] } . ' homes, exports and archives are back');
}

1;
