# Creates and checks all of a host's folders in one process. The arguments are the script's action
# and, on a server, a file to lock. Each line of input has these fields, between tabs:
#
#   top      PATH MODE [ADOPTED]            belongs to root; an adopted one is never created
#   home     PATH UID GID FORMER...         0700, and starts as a copy of /etc/skel
#   scratch  PATH UID GID FORMER...         0700
#   locked   PATH UID UID FORMER...         a home that nobody can enter; its group tells whose it is
#   share    PATH GID READERS ALL CREATE    2770, with default ACLs
#   course   PATH STAFF READERS ALL         the top, materials and hand-in
#   hand-in  PATH UID STAFF FORMER...       one student's place in a course, which the staff share
#   held     PATH                           no export rule names it, so it may be wrong
#   admin    LOGIN                          nothing on the way to this account's keys may change
#
# READERS, STAFF and ALL are gids; ALL has every user, and is 0 where the NFS server ignores named
# entries of ACLs. FORMER are paths that the folder had under earlier logins. Owners and modes are
# set through an open handle, so that no symbolic link can lead the change elsewhere. The exit status
# is 200, which `die` never gives, if a folder that may be exported is left wrong.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_DIRECTORY O_NOFOLLOW S_ISDIR LOCK_EX);

my $planning = ($ARGV[0] // 'apply') ne 'apply';
my $no_such_file = 2;
my $inherited = 'default:user::rwx,default:group::rwx,default:other::r-x';
my %spared;
$| = 1;

sub changed { print "sparklab:changed folders $_[0]\n"; return !$planning }

sub inode_of { return join(':', (stat $_[0])[0, 1]) }

# sshd refuses an account's keys unless their folders have the right owners and modes. A link or a
# bind mount gives a folder another name, but the same inode.
sub spare {
    my ($login) = @_;
    my $home = (getpwnam $login)[7] // return;
    for (my ($path, $left) = ($home, 64); -d $path && $left--; $path .= '/..') {
        $spared{ inode_of($path) } = $login;
    }
    $spared{ inode_of("$home/.ssh") } = $login if -d "$home/.ssh";
}

sub open_folder {
    my ($path) = @_;
    sysopen(my $folder, $path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW) or die "cannot open $path: $!\n";
    return $folder;
}

sub set_owner {
    my ($folder, $path, $uid, $gid, $mode) = @_;
    my $login = $spared{ inode_of($folder) };
    die "$path is left as it is, since $login could no longer log in\n" if $login;
    chown($uid, $gid, $folder) && chmod($mode, $folder) or die "cannot set the owner of $path: $!\n";
    # Any other owner may have changed the mode again.
    my @found = stat($folder);
    $found[4] == $uid && ($uid || ($found[2] & 0777) == ($mode & 0777)) or die "the filesystem of $path keeps no owners and modes\n";
}

sub make_parents {
    my ($path) = @_;
    while ($path =~ m{(?<=.)/}g) {
        my $parent = substr($path, 0, pos($path) - 1);
        -d $parent or mkdir($parent, 0755) or die "cannot create $parent: $!\n";
    }
}

# Mode, uid and gid, or nothing for a folder that is missing.
sub look {
    my ($path) = @_;
    my @status = lstat($path) or return;
    S_ISDIR($status[2]) or die "$path is a file or a symbolic link, where a folder should be\n";
    return ($status[2] & 07777, @status[4, 5]);
}

sub top {
    my ($path, $mode, $adopted) = ($_[0], oct $_[1], $_[2]);
    my @found = stat($path);
    die "$path does not exist: is its filesystem mounted?\n" if $adopted && !@found;
    return if @found && ($found[2] & 07777) == $mode && $found[4] == 0;
    changed($path) or return;
    make_parents("$path/");
    set_owner(open_folder("$path/."), $path, 0, 0, $mode);
}

# What adoption left among the homes is exported with them, so it closes to all but its owner.
sub close_left {
    my ($path, $homes_device) = @_;
    my ($device, undef, $mode) = lstat($path) or return;
    (-d _ || -f _) && $device == $homes_device && $mode & 077 && !$spared{ inode_of($path) } or return;
    my $name = $path =~ s/[[:cntrl:]]/?/gr;
    changed("$name is closed") or return;
    my $entry;
    sysopen($entry, $path, O_RDONLY | O_NOFOLLOW) && chmod($mode & 07700, $entry) or die "cannot close $name: $!\n";
}

# One that cannot be closed is a problem, but no reason to take everyone's home away.
sub close_all_left {
    my ($homes, @managed) = @_;
    my %is_managed = map { $_->[1] => 1 } @managed;
    opendir(my $folder, $homes) or die "cannot read $homes: $!\n";
    my ($device) = stat($folder);
    run_step(\&close_left, $_, $device) for grep { !$is_managed{$_} } map {"$homes/$_"} grep { !/^\./ } readdir $folder;
}

# A locked home is root's, and has its owner's uid as its group.
sub is_of {
    my ($uid, $found_uid, $found_gid) = @_;
    return ($found_uid || $found_gid) == $uid;
}

# Whose a hand-in folder is. One that is root's names its student in its ACL, which outlasts a chown.
sub student_of {
    my ($owner, $acl, $expected) = @_;
    my @named = ($acl // '') =~ /(?:^|,)user:(\d+):/g;
    return (grep { $_ == $expected } @named)[0] || $owner || $named[0] || 0;
}

sub belongs_to {
    my ($kind, $path, $uid) = @_;
    my @status = lstat($path) or return 0;
    S_ISDIR($status[2]) or return 0;
    return is_of($uid, @status[4, 5]) if $kind ne 'hand-in' || $status[4];
    return student_of(0, (read_acls($path))[1], $uid) == $uid;
}

sub parked_name { return $_[0] =~ s{[^/]+\z}{.$_[1].sparklab-renamed}r }

# Every renamed folder steps aside before any takes its new name, so that logins can be swapped.
sub park {
    my ($kind, $path, $uid, undef, @former) = @_;
    my $parked = parked_name($path, $uid);
    my @there = lstat($path);
    return if @there && (belongs_to($kind, $path, $uid) || !($there[4] || $there[5]));
    my ($old) = grep { belongs_to($kind, $_, $uid) } $parked, map { ($_, "$_~$uid") } @former or return;
    changed("$old -> $path") or return;
    set_owner(open_folder($old), $old, 0, $uid, 0700) if $kind eq 'locked';
    rename($old, $parked) or die "cannot rename $old: $!\n";
}

# A node never hears of the rename of someone who has left it, so their scratch is still in the way.
sub clear_scratch {
    my (undef, $path, $uid) = @_;
    my $found_uid = (lstat $path)[4] or return;
    return if $found_uid == $uid || !changed("$path -> $path~$found_uid");
    rename($path, "$path~$found_uid") or die "cannot rename $path: $!\n";
}

sub unpark {
    my ($kind, $path, $uid) = @_;
    my $parked = parked_name($path, $uid);
    return if $planning || !belongs_to($kind, $parked, $uid);
    die "$path is taken, so the folder that belongs there waits at $parked\n" if lstat($path);
    rename($parked, $path) or die "cannot rename $parked to $path: $!\n";
}

sub copy_skeleton {
    my ($folder, $uid, $gid) = @_;
    opendir(my $skeleton, '/etc/skel') or return;
    for my $name (grep { !-l "/etc/skel/$_" && -f _ } readdir $skeleton) {
        local $/;
        open(my $from, '<', "/etc/skel/$name") or die "cannot read /etc/skel/$name: $!\n";
        my $to;
        open($to, '>', "$folder/$name") && print({$to} <$from> // '') && chown($uid, $gid, $to) && close($to)
            or die "cannot write $folder/$name: $!\n";
    }
}

# A new home is filled under another name, while it is still root's, and appears whole.
sub create_home {
    my ($path, $uid, $gid) = @_;
    (my $new = $path) =~ s{([^/]+)\z}{.$1.$uid.sparklab-new};
    mkdir($new, 0700) or -d $new or die "cannot create $path: $!\n";
    my $folder = open_folder($new);
    copy_skeleton($new, $uid, $gid);
    set_owner($folder, $path, $uid, $gid, 0700);
    rename($new, $path) or die "cannot create $path: $!\n";
}

# One that a crash leaves empty and root's is taken over at the next run.
sub create_scratch {
    my ($path, $uid, $gid) = @_;
    mkdir($path, 0700) or die "cannot create $path: $!\n";
    set_owner(open_folder($path), $path, $uid, $gid, 0700);
}

sub is_empty {
    my ($path) = @_;
    opendir(my $folder, $path) or die "cannot read $path: $!\n";
    return !grep { !/^\.\.?\z/ } readdir $folder;
}

sub personal {
    my ($kind, $path, $uid, $gid) = @_;
    my $owner = $kind eq 'locked' ? 0 : $uid;
    my ($mode, $found_uid, $found_gid) = look($path);
    if (!defined $mode) {
        die "cannot look at $path: $!\n" if $kind eq 'locked' && $! != $no_such_file;
        return if $kind eq 'locked' || !changed($path);
        ($kind eq 'home' ? \&create_home : \&create_scratch)->($path, $uid, $gid);
    } elsif (!is_of($uid, $found_uid, $found_gid) && ($found_uid || $found_gid || !is_empty($path))) {
        return if $kind eq 'locked';
        die "$path belongs to uid " . ($found_uid || $found_gid)
            . ", not $uid: move it away, or chown it if it is this person's\n";
    } elsif ($mode != 0700 || $found_uid != $owner || ($kind ne 'home' && $found_gid != $gid)) {
        changed($kind eq 'locked' ? "$path is locked" : $path) or return;
        set_owner(open_folder($path), $path, $owner, $kind eq 'home' && $found_uid ? $found_gid : $gid, 0700);
    }
}

# The text of an ACL in getfacl's order. Those who are in a named group never count as "other", so
# the entry for all users keeps outsiders out when tar or rsync gives the folder a wider mode.
sub access_acl {
    my ($group_mode, $all, @readers) = @_;
    my %named = ((map { $_ => 'r-x' } @readers), $all ? ($all => '---') : ());
    return join(',', 'user::rwx', "group::$group_mode", (map {"group:$_:$named{$_}"} sort { $a <=> $b } keys %named),
        %named ? "mask::$group_mode" : (), 'other::---');
}

sub share_acl {
    my ($readers, $all) = @_;
    my @readers = $all ? $readers : ();
    return join(',', access_acl('rwx', $all, @readers), map {"default:$_"} split /,/, access_acl('rwx', 0, @readers));
}

sub read_acls {
    my @paths = grep {-d} @_;
    my @acls;
    # In batches, since a command line has a limit.
    push @acls, read_some_acls(splice @paths, 0, 2000) while @paths;
    return @acls;
}

sub read_some_acls {
    my @paths = @_;
    local $/ = '';
    open(my $getfacl, '-|', 'getfacl', '-cnpE', '--', @paths) or die "cannot run getfacl: $!\n";
    my @acls = map { s/\n+\z//r =~ tr/\n/,/r } <$getfacl>;
    close($getfacl) && @acls == @paths or die "cannot read the ACLs of the shared folders\n";
    return map { $paths[$_] => $acls[$_] } 0 .. $#paths;
}

sub handle_of { return "/proc/$$/fd/" . fileno($_[0]) }

sub set_acl {
    my ($folder, $path, $acl) = @_;
    system('setfacl', '-k', '--set', $acl, handle_of($folder)) == 0 or die "cannot set the ACL of $path\n";
}

# Makes a folder root's, with exactly this group, mode and ACL.
sub guarded {
    my ($acls, $path, $gid, $wanted_mode, $acl, $create) = @_;
    my ($mode, $found_uid, $found_gid) = look($path);
    return if defined $mode && $mode == $wanted_mode && $found_uid == 0 && $found_gid == $gid && ($acls->{$path} // '') eq $acl;
    defined $mode or $create or die "$path does not exist: is its filesystem mounted?\n";
    changed($path) or return;
    if (!defined $mode) {
        make_parents($path);
        mkdir($path, 0700) or die "cannot create $path: $!\n";
    }
    my $folder = open_folder($path);
    my $handle = handle_of($folder);
    readlink($handle) eq $path or die "$path leads through a symbolic link to " . readlink($handle) . "\n";
    set_owner($folder, $path, 0, $gid, 02700);
    set_acl($folder, $path, $acl);
}

sub share {
    my ($acls, $path, $gid, $readers, $all, $create) = @_;
    guarded($acls, $path, $gid, 02770, share_acl($readers, $all), $create);
}

# The top keeps outsiders out, so under it "other" means the students. Only root can add or rename
# anything in the top or in hand-in, so no path that root takes here is in a user's hands.
sub course {
    my ($acls, $path, $staff, $readers, $all, $create) = @_;
    guarded($acls, $path, $readers, 02750, access_acl('r-x', $all, $staff), $create);
    # Where named entries count, the students can also read what was copied in with mode 0640.
    my $for_all = "default:user::rwx,default:group::rwx,default:group:$readers:r-x,default:mask::rwx,default:other::r-x";
    guarded($acls, "$path/materials", $staff, 02775, "user::rwx,group::rwx,other::r-x,$for_all", $create);
    guarded($acls, "$path/hand-in", $staff, 02751, "user::rwx,group::r-x,other::--x,$inherited", $create);
}

# Whoever owns a folder can open it. So it is root's, unless only its mode can let the student in.
sub close_hand_in {
    my ($acls, $path, $student, $staff, $names_count) = @_;
    my $owner = $names_count ? 0 : $student;
    my $entries = $owner == $student ? 'group::rwx' : "user:$student:rwx,group::rwx,mask::rwx";
    my $acl = "user::rwx,$entries,other::---,$inherited";
    my ($mode, $found_uid, $found_gid) = look($path);
    return if defined $mode && $mode == 02770 && $found_uid == $owner && $found_gid == $staff && ($acls->{$path} // '') eq $acl;
    changed($path) or return;
    defined $mode or mkdir($path, 0700) or die "cannot create $path: $!\n";
    my $folder = open_folder($path);
    # The ACL goes first, so that the folder never stops telling whose it is.
    set_acl($folder, $path, $acl) if defined $mode || $owner != $student;
    set_owner($folder, $path, $owner, $staff, 02770);
}

sub hand_in {
    my ($acls, $path, $uid, $staff, $names_count) = @_;
    my (undef, $found_uid) = look($path);
    my $student = student_of($found_uid, $acls->{$path}, $uid);
    # The work of someone who had this login before stays, for the staff.
    if ($student && $student != $uid) {
        changed("$path -> $path~$student") or return;
        rename($path, "$path~$student") or die "cannot rename $path: $!\n";
    }
    close_hand_in($acls, $path, $uid, $staff, $names_count);
}

# For any folder in hand-in, whoever's it is: that of a student who has left, too.
sub keep_hand_in {
    my ($acls, $path, $expected, $staff, $names_count) = @_;
    my (undef, $found_uid) = look($path) or return;
    # Where the folder should be root's, an owner has come from a copy.
    my $owner = $expected && $names_count ? 0 : $found_uid;
    close_hand_in($acls, $path, student_of($owner, $acls->{$path}, $expected) || $expected, $staff, $names_count);
}

sub folders_in {
    my ($parent) = @_;
    !-l $parent && opendir(my $listing, $parent) or return;
    return grep { lstat && -d _ } map {"$parent/$_"} grep { !/^\.\.?\z|[\x00-\x1f]/ } readdir $listing;
}

sub parts_of {
    my ($kind, $path) = @_;
    return $kind eq 'course' ? ($path, "$path/materials", "$path/hand-in") : $kind eq 'share' ? $path : ();
}

sub parent_of { return $_[0] =~ s{/[^/]*\z}{}r }

my $ticked_at = time;

sub run_step {
    my ($step, @arguments) = @_;
    print "sparklab:tick \n" if time != $ticked_at;
    $ticked_at = time;
    return 1 if eval { $step->(@arguments); 1 };
    print "sparklab:problem $@";
    return 0;
}

sub of_kind {
    my ($pattern, @lines) = @_;
    return grep { $_->[0] =~ /^(?:$pattern)\z/ } @lines;
}

# Renames go first: they free the old name for the person who has it now. Gives the lines that failed.
sub rename_folders {
    my @renamed = grep { @$_ > 4 } of_kind('home|scratch|locked|hand-in', @_);
    my @failed = grep { !run_step(\&park, @$_) } @renamed;
    run_step(\&clear_scratch, @$_) for of_kind('scratch', @_);
    return @failed, grep { !run_step(\&unpark, @$_) } @renamed;
}

# Fails if the course may be open to the wrong people. A hand-in folder that is missing opens nothing.
sub put_course {
    my ($acls, $course, $places, $found) = @_;
    my (undef, $path, $staff, undef, $all) = @$course;
    run_step(\&course, $acls, @$course[1 .. 4], 1) or return 0;
    my %listed = map { $_->[1] => 1 } @$places;
    my @open = grep { !$listed{$_} && !run_step(\&keep_hand_in, $acls, $_, 0, $staff, $all) } @$found;
    push @open, grep { !run_step(\&hand_in, $acls, @$_[1 .. 3], $all) && lstat($_->[1]) && -d _ } @$places;
    return !@open;
}

# Gives the paths that are left wrong.
sub put_folders {
    my @lines = @_;
    my @wrong = map { $_->[1] } of_kind('locked', rename_folders(@lines));
    my (%acls, %places);
    my %found = map { $_->[1] => [folders_in("$_->[1]/hand-in")] } of_kind('course', @lines);
    push @{ $places{ parent_of(parent_of($_->[1])) } }, $_ for of_kind('hand-in', @lines);
    run_step(sub { %acls = read_acls((map { parts_of(@$_) } @lines), map {@$_} values %found) });
    for my $line (of_kind('top|home|scratch|locked|share|course', @lines)) {
        my ($kind, $path, @fields) = @$line;
        my $is_right = $kind eq 'course' ? put_course(\%acls, $line, $places{$path} // [], $found{$path})
            : $kind eq 'share' ? run_step(\&share, \%acls, $path, @fields)
            : $kind eq 'top'   ? run_step(\&top, $path, @fields)
            :                    run_step(\&personal, @$line);
        run_step(\&close_all_left, $path, of_kind('home', @lines)) if $is_right && $kind eq 'top' && $fields[1];
        push @wrong, $path unless $is_right;
    }
    return @wrong;
}

sub read_lines {
    my ($input) = @_;
    my @lines = map { chomp; [split /\t/] } grep {/\S/} <$input>;
    spare($_) for $ENV{SUDO_USER} // (), map { $_->[1] } of_kind('admin', @lines);
    return @lines;
}

# server/guard.pl loads the functions alone.
return 1 if caller;

my $lock;
if (!$planning && $ARGV[1]) {
    umask(077);
    open($lock, '>>', $ARGV[1]) or die "cannot open $ARGV[1]: $!\n";
    umask(022);
    # Its holder may hang on another filesystem. Without it, the worst is a home that is locked again.
    local $SIG{ALRM} = sub { };
    alarm(5);
    flock($lock, LOCK_EX);
    alarm(0);
}
my @lines = read_lines(\*STDIN);
my %held = map { $_->[1] => 1 } of_kind('held', @lines);
my @wrong = put_folders(@lines);
print "sparklab:fact wrong_folder $_\n" for @wrong;
exit((grep { !$held{$_} } @wrong) ? 200 : 0);
