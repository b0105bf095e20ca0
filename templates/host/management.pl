# Prints why a folder must be left alone, if it must. The arguments are FOLDER ACCOUNT...
#
# sshd refuses an account's keys once its home, its .ssh or a folder above them has another owner or
# mode, and whoever can write there becomes that account. Symbolic links and bind mounts give a
# folder several paths, so all of them are compared. The folder need not exist.
use strict;
use warnings;
use Cwd qw(abs_path);

my ($folder, @accounts) = @ARGV;

# Paths have no final slash here, so the root is the empty one.
sub is_within { return index("$_[0]/", "$_[1]/") == 0 }

sub upwards {
    my @paths = @_;
    push @paths, $paths[-1] =~ s{/[^/]*\z}{}r while $paths[-1] =~ m{/};
    return @paths;
}

sub real_path {
    my ($path) = @_;
    my ($existing) = grep { -e "$_/" || -e } upwards($path);
    my $real = abs_path($existing || '/') // die "cannot follow $existing: $!\n";
    return ($real =~ s{/\z}{}r) . substr($path, length $existing);
}

sub read_mounts {
    open(my $file, '<', '/proc/self/mountinfo') or die "cannot list the mounts: $!\n";
    return map {
        my ($device, $root, $point) = map { s/\\([0-7]{3})/chr oct $1/ger =~ s{/\z}{}r } (split / /)[ 2 .. 4 ];
        +{ device => $device, root => $root, point => $point };
    } <$file>;
}

my @mounts = read_mounts();

sub inode_of { return join ' ', (stat($_[0] || '/'))[ 0, 1 ] }

# The real path, and those that other mounts of the same filesystem give it.
sub all_paths {
    my ($path) = @_;
    my @others;
    for my $own (grep { is_within($path, $_->{point}) } @mounts) {
        my $inside = $own->{root} . substr($path, length $own->{point});
        push @others, map { $_->{point} . substr($inside, length $_->{root}) }
            grep { $_->{device} eq $own->{device} && is_within($inside, $_->{root}) } @mounts;
    }
    my $inode = inode_of($path);
    return $path, grep { $inode && inode_of($_) eq $inode } @others;
}

my $real = real_path($folder =~ s{/+\z}{}r);
for my $account (@accounts) {
    my $home = ((getpwnam $account)[7] // next) =~ s{/+\z}{}r;
    my @way = map { upwards(real_path($_)) } upwards("$home/.ssh/authorized_keys");
    my %seen;
    if (grep { is_within($_, $real) } map { all_paths($_) } grep { !$seen{$_}++ } @way) {
        print "it is or holds the home of $account ($home) or its keys";
        exit;
    }
    if (grep { is_within($real, $_) } all_paths(real_path("$home/.ssh"))) {
        print "it lies among the keys of $account ($home/.ssh)";
        exit;
    }
}
