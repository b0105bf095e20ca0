# Sets and reports XFS project quotas. The arguments are the script's action (or "report") and the
# host's state folder. Each line of input has these fields, between tabs:
#
#   KIND PATH PROJECT KIB FILES        KIND is home or export; a limit of 0 is none
#
# It comes after server/tagging.pl. xfs_quota can succeed having set nothing, so all is read back.
use strict;
use warnings;

my ($action, $state) = @ARGV;
$| = 1;

sub say_line { print "sparklab:$_[0] $_[1]\n" }

# Gives DEVICE => its mount point, type and options.
sub read_mounts {
    my %mounts;
    open(my $table, '<', '/proc/self/mountinfo') or die "cannot read the mounts: $!\n";
    while (<$table>) {
        my ($major, $minor, $point, $type, $options) = /^\S+ \S+ (\d+):(\d+) \S+ (\S+) .*- (\S+) \S* (\S+)$/ or next;
        my $device = ($major & 0xfff) << 8 | ($minor & 0xff) | ($minor & ~0xff) << 12;
        $mounts{$device} //= { point => $point =~ s/\\([0-7]{3})/chr oct $1/ger, type => $type, options => $options };
    }
    return %mounts;
}

sub why_not_enforced {
    my ($mount) = @_;
    return "$mount->{point} is $mount->{type}, and quotas need XFS" if $mount->{type} ne 'xfs';
    return if $mount->{options} =~ /\bprjquota\b/;
    return "$mount->{point} is mounted without prjquota: " . ($mount->{point} eq '/'
        ? 'add rootflags=prjquota to the kernel command line and reboot'
        : 'add that option in /etc/fstab, then unmount and mount it (a remount is not enough)');
}

# Gives PROJECT => its use and hard limit in KiB and in files.
sub read_report {
    my ($point) = @_;
    my %report;
    open(my $lines, '-|', 'xfs_quota', '-x', '-c', 'report -p -b -i -n -N', $point)
        or die "cannot run xfs_quota (of xfsprogs): $!\n";
    while (<$lines>) {
        s/\[[^\]]*\]//g;
        my ($project, @numbers) = /\d+/g;
        next unless /^#/ && @numbers >= 8;
        @{ $report{$project} }{qw(used_kib kib used_files files)} = @numbers[0, 2, 4, 6];
    }
    close($lines) && %report or die "xfs_quota gave no report on $point\n";
    return %report;
}

# The filesystem rounds a limit up to its block size.
sub has_limits {
    my ($folder, $found) = @_;
    my ($kib, $files) = $found ? @$found{qw(kib files)} : (0, 0);
    return $files == $folder->{files} && $kib >= $folder->{kib} && $kib < ($folder->{kib} ? $folder->{kib} + 64 : 1);
}

sub set_limits {
    my ($point, @folders) = @_;
    my %report = read_report($point);
    my @wrong = grep { !has_limits($_, $report{ $_->{project} }) } @folders or return;
    say_line(changed => "quotas the limit of $_->{path}") for @wrong;
    return if $action ne 'apply';
    while (my @batch = splice(@wrong, 0, 1000)) {
        my @commands = map { ('-c', "limit -p bsoft=0 bhard=$_->{kib}k isoft=0 ihard=$_->{files} $_->{project}") } @batch;
        system('xfs_quota', '-x', @commands, $point) == 0 or die "xfs_quota could not set the limits on $point\n";
    }
    %report = read_report($point);
    my ($unset) = grep { !has_limits($_, $report{ $_->{project} }) } @folders or return;
    die "xfs_quota did not set the limit of $unset->{path}\n";
}

sub report_use {
    my ($point, @folders) = @_;
    my %report = read_report($point);
    for my $folder (grep { is_tagged($_, $state) } @folders) {
        my $found = $report{ $folder->{project} } // { used_kib => 0, used_files => 0 };
        say_line(use => "$folder->{project} $found->{used_kib} $found->{used_files}");
    }
}

sub work_on_filesystem {
    my ($mount, @folders) = @_;
    if (my $reason = why_not_enforced($mount)) {
        # Homes are what the server's quota backend stands for; an export may lie anywhere.
        my $has_homes = grep { $_->{kind} eq 'home' } @folders;
        say_line($has_homes && $action ne 'report' ? 'problem' : 'note', "quotas are not enforced: $reason")
            if $has_homes || grep { $_->{kib} || $_->{files} } @folders;
        return;
    }
    return report_use($mount->{point}, @folders) if $action eq 'report';
    set_limits($mount->{point}, @folders);
    my @untagged = grep { !is_tagged($_, $state) } @folders or return;
    say_line(changed => "quotas the project of $_->{path}") for @untagged;
    tag_folders($state, @untagged) if $action eq 'apply';
}

my %mounts = read_mounts();
my %by_device;
while (<STDIN>) {
    chomp;
    my %folder;
    @folder{qw(kind path project kib files)} = split /\t/;
    my ($device) = lstat($folder{path});
    push @{ $by_device{$device} }, \%folder if defined $device && -d _;
}
for my $device (sort keys %by_device) {
    my @folders = @{ $by_device{$device} };
    my $mount = $mounts{$device} // { point => $folders[0]{path}, type => 'on another kind of filesystem' };
    eval { work_on_filesystem($mount, @folders); 1 } or print "sparklab:problem $@";
}
