# Creates and checks all of a host's folders in one process. The argument is the script's action.
# Each line of input has these fields, between tabs:
#
#   top      PATH MODE [ADOPTED]       belongs to root; an adopted one is never created
#   home     PATH UID GID FORMER...    0700, and starts as a copy of /etc/skel
#   scratch  PATH UID GID FORMER...    0700
#   locked   PATH UID UID FORMER...    a home that nobody can enter; its group tells whose it is
#   share    PATH GID READERS CREATE   2770, with default ACLs; READERS is a gid, or 0
#   course   PATH STAFF READERS        the top, materials and hand-in; both fields are gids
#   hand-in  PATH UID STAFF FORMER...  one student's place in a course, which the staff share
#
# FORMER are paths that the folder had under earlier logins. Owners and modes are set through an
# open handle, so that no symbolic link can lead the change elsewhere. The exit status is 200,
# which `die` never gives, if anything went wrong with a home that should be locked.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_DIRECTORY O_NOFOLLOW S_ISDIR);

my $planning = $ARGV[0] ne 'apply';
my $no_such_file = 2;
my $inherited = 'default:user::rwx,default:group::rwx,default:other::r-x';
my $exit_status = 0;
$| = 1;

sub changed { print "sparklab:changed folders $_[0]\n"; return !$planning }

sub open_folder {
    my ($path) = @_;
    sysopen(my $folder, $path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW) or die "cannot open $path: $!\n";
    return $folder;
}

sub set_owner {
    my ($folder, $path, $uid, $gid, $mode) = @_;
    chown($uid, $gid, $folder) && chmod($mode, $folder) or die "cannot set the owner of $path: $!\n";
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

# A locked home is root's, and has its owner's uid as its group.
sub is_of {
    my ($uid, $found_uid, $found_gid) = @_;
    return ($found_uid || $found_gid) == $uid;
}

sub belongs_to {
    my ($path, $uid) = @_;
    my @status = lstat($path) or return 0;
    return S_ISDIR($status[2]) && is_of($uid, @status[4, 5]);
}

sub parked_name { return $_[0] =~ s{[^/]+\z}{.$_[1].sparklab-renamed}r }

# Every renamed folder steps aside before any takes its new name, so that logins can be swapped.
sub park {
    my ($kind, $path, $uid, undef, @former) = @_;
    my $parked = parked_name($path, $uid);
    my @there = lstat($path);
    return if @there && (belongs_to($path, $uid) || !($there[4] || $there[5]));
    my ($old) = grep { belongs_to($_, $uid) } $parked, map { ($_, "$_~$uid") } @former or return;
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
    my (undef, $path, $uid) = @_;
    my $parked = parked_name($path, $uid);
    return if $planning || !belongs_to($parked, $uid);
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

sub wanted_acl {
    my ($readers) = @_;
    my @entries = ('user::rwx', 'group::rwx', $readers ? ("group:$readers:r-x", 'mask::rwx') : (), 'other::---');
    return join(',', @entries, map {"default:$_"} @entries);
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
    my ($acls, $path, $gid, $readers, $create) = @_;
    guarded($acls, $path, $gid, 02770, wanted_acl($readers), $create);
}

# The top keeps outsiders out, so under it "other" means the students. Only root can add or rename
# anything in the top or in hand-in, so no path that root takes here is in a user's hands.
sub course {
    my ($acls, $path, $staff, $readers) = @_;
    guarded($acls, $path, $readers, 02750, "user::rwx,group::r-x,group:$staff:r-x,mask::r-x,other::---", 1);
    # Where named entries count, the students can also read what was copied in with mode 0640.
    my $for_all = "default:user::rwx,default:group::rwx,default:group:$readers:r-x,default:mask::rwx,default:other::r-x";
    guarded($acls, "$path/materials", $staff, 02775, "user::rwx,group::rwx,other::r-x,$for_all", 1);
    guarded($acls, "$path/hand-in", $staff, 02751, "user::rwx,group::r-x,other::--x,$inherited", 1);
}

# The student owns the folder, and so can change its ACL. A new one inherits the right one.
sub hand_in {
    my ($acls, $path, $uid, $staff) = @_;
    my $acl = "user::rwx,group::rwx,other::---,$inherited";
    my ($mode, $found_uid, $found_gid) = look($path);
    return if defined $mode && $mode == 02770 && $found_uid == $uid && $found_gid == $staff && ($acls->{$path} // '') eq $acl;
    changed($path) or return;
    # The work of someone who had this login before stays, for the staff.
    if ($found_uid && $found_uid != $uid) {
        rename($path, "$path~$found_uid") or die "cannot rename $path: $!\n";
    }
    mkdir($path, 0700) or -d $path or die "cannot create $path: $!\n";
    my $folder = open_folder($path);
    set_acl($folder, $path, $acl) if defined $mode;
    set_owner($folder, $path, $uid, $staff, 02770);
}

sub paths_with_acls {
    my ($kind, $path) = @_;
    return $kind =~ /^(?:share|hand-in)\z/ ? $path : $kind eq 'course' ? ($path, "$path/materials", "$path/hand-in") : ();
}

sub run_step {
    my ($step, @arguments) = @_;
    return if eval { $step->(@arguments); 1 };
    print "sparklab:problem $@";
    $exit_status = 200 if ($arguments[0] // '') eq 'locked';
}

my @lines = map { chomp; [split /\t/] } <STDIN>;
my %acls;

# Renames go first: they free the old name for the person who has it now.
my @renamed = grep { @$_ > 4 && $_->[0] =~ /^(?:home|scratch|locked|hand-in)\z/ } @lines;
run_step(\&park, @$_) for @renamed;
run_step(\&clear_scratch, @$_) for grep { $_->[0] eq 'scratch' } @lines;
run_step(\&unpark, @$_) for @renamed;
run_step(sub { %acls = read_acls(map { paths_with_acls(@$_) } @lines) });
my %guarded_steps = (share => \&share, course => \&course, 'hand-in' => \&hand_in);
for my $line (@lines) {
    my ($kind, @fields) = @$line;
    if ($guarded_steps{$kind}) {
        run_step($guarded_steps{$kind}, \%acls, @fields);
    } else {
        run_step($kind eq 'top' ? (\&top, @fields) : (\&personal, @$line));
    }
}
exit $exit_status;
