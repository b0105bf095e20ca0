# Changes to files in folders that only root can write to.
use strict;
use warnings;
use Fcntl qw(O_WRONLY O_CREAT O_EXCL O_APPEND O_NOFOLLOW O_SYNC);

sub fill {
    my ($file, $content) = @_;
    for (my $done = 0; $done < length $content;) {
        $done += syswrite($file, $content, length $content, $done) || return;
    }
    return close $file;
}

sub not_written { die "$!" . ($!{ENOSPC} || $!{EROFS} || $!{EDQUOT} ? ': is the disk full or read-only?' : '') . "\n" }

sub file_remove {
    my ($path) = @_;
    (lstat($path) ? unlink $path : $!{ENOENT} || $!{ENOTDIR}) or die "$!\n";
    return;
}

# Nobody else can open it before it has its owner and mode, and it is on disk at the answer.
sub file_write {
    my ($path, $mode, $uid, $gid, $content) = @_;
    make_parents($path);
    file_remove($path);
    sysopen my $file, $path, O_WRONLY | O_CREAT | O_EXCL | O_SYNC, oct 600 or not_written();
    chown $uid, $gid, $file and chmod oct $mode, $file and fill($file, $content) or not_written();
    return;
}

sub file_append {
    my ($path, $content) = @_;
    make_parents($path);
    sysopen my $file, $path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, oct 644 or not_written();
    fill($file, $content) or not_written();
    return;
}

# For the kernel's files under /proc and /sys.
sub file_tell {
    my ($path, $value) = @_;
    sysopen my $file, $path, O_WRONLY or die "$!\n";
    fill($file, $value) or die "$!\n";
    return;
}

sub file_rename {
    my ($old, $new) = @_;
    rename $old, $new or die "$!\n";
    return;
}

sub file_make_folder {
    my ($path, $mode) = @_;
    make_parents($path);
    -d $path or mkdir $path, oct 700 or not_written();
    chmod oct $mode, $path or die "$!\n";
    return;
}

# Takes names, owners and contents in turn, for many small files that can be made anew. An empty one is removed.
sub file_fill {
    my ($folder, @files) = @_;
    while (my ($name, $uid, $content) = splice @files, 0, 3) {
        if (!length $content) { file_remove("$folder/$name"); next }
        file_remove("$folder/new");
        sysopen my $file, "$folder/new", O_WRONLY | O_CREAT | O_EXCL, oct 600 or not_written();
        chown $uid, 0, $file and fill($file, $content) or not_written();
        file_rename("$folder/new", "$folder/$name");
    }
    return;
}
