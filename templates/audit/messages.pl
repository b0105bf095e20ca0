# What the messages of sshd, login, sudo, mountd and Ganesha mean. The first half of the program that
# collect.sh runs; fetch.pl is the second.
#
# A name that someone typed can hold anything, even the rest of a message. So each pattern spans the
# whole message, and takes what the daemon wrote after the name from its end.
use strict;
use warnings;

our %given = @ARGV;
our %wants = map { $_ => 1 } split ' ', $given{topics};

# Each of these gives ACTION, WHO, CLIENT, PATH and DETAIL, or nothing.

sub sshd_event {
    local $_ = shift;
    if (my ($method, $who, $client, $key) = /\AAccepted (\S+) for (\S+) from (\S+) port \d+ ssh2(?:: (.*))?\z/s) {
        my $is_own = $given{own_key} && $who eq $given{ssh_user} && ($key // '') =~ /\A\S+ \Q$given{own_key}\E\z/;
        return ($is_own ? 'manage' : 'login', $who, $client, undef, join ' ', 'ssh', $method, $key // ());
    }
    return ('login-refused', $1, $2, undef, 'ssh: no such user') if /\AInvalid user (.*) from (\S+) port \d+\z/s;
    # That attempt has had its line as "Invalid user".
    return if /\AFailed \S+ for invalid user /;
    return ('login-refused', $2, $3, undef, "ssh: $1 failed")
        if m{\AFailed (password|keyboard-interactive\S*) for (\S+) from (\S+) port \d+ ssh2\z};
    return ('login-refused', $1, $2, undef, 'ssh: left without logging in')
        if /\A(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting) authenticating user (\S+) (\S+) port \d+(?::.*)? \[preauth\]\z/s;
    return ('login-refused', $1, $2, undef, "ssh: $3") if /\AUser (\S+)(?: from (\S+))? not allowed because (.*)\z/s;
    return pam_event($_, 'sshd');
}

sub pam_event {
    my ($message, $program) = @_;
    local $_ = $message;
    return ('login-refused', $2, $program eq 'sshd' ? $3 : undef, undef, "$1: not allowed on this host")
        if /\Apam_access\(([\w-]+):account\): access denied for user `(.*)' from `([^']*)'\z/s;
    return if $program eq 'sshd';
    return ('login', $2, undef, undef, $1)
        if /\Apam_unix\((login|gdm-password|lightdm|sddm|xrdp-sesman):session\): session opened for user ([^\s(]+)/;
    return ('login-refused', $1, undef, undef, 'login: authentication failed')
        if /\AFAILED LOGIN \(\d+\) on '[^']*'(?: from '[^']*')? FOR '(.*)', [^']*\z/s;
    return;
}

our %last_sudo;

# sudo splits a long message. Its caller chooses the folder, which comes before USER= and may hold one.
sub sudo_event {
    my ($who, $fields) = $_[0] =~ /\A *([^\s:]+) : (.*)\z/s or return;
    if ($fields =~ /\A\(command continued\) /) {
        return $last_sudo{$who} ? ($last_sudo{$who}, $who, undef, undef, $fields) : ();
    }
    my ($refusal) = $fields =~ /\A(?![A-Z]+=)(.+?) ; /s;
    return if !$refusal && $fields !~ /\A[A-Z]+=/;
    $last_sudo{$who} = $refusal ? 'sudo-refused' : 'sudo';
    my ($as, $command) = $fields =~ /\bUSER=(\S+) ; (?:.*? ; )??COMMAND=(.*)\z/s;
    return ($last_sudo{$who}, $who, undef, undef, $fields) if !$as || $fields =~ /USER=.*USER=/s;
    return ('sudo-refused', $who, undef, undef, "$refusal; as $as: $command") if $refusal;
    my $is_own = $who eq $given{ssh_user} && $command =~ m{\A\S*/bash --norc -c '?LC_ALL=C; IFS= read -r -N \d+ script && eval \S+\z};
    return ($is_own ? 'manage' : 'sudo', $who, undef, undef, $is_own ? 'sudo' : "as $as: $command");
}

# On its way to an export, a client passes through the folders above it and sees nothing else there.
sub is_only_above_exports {
    our $exported //= do {
        my $etab;
        +{ map { (split)[0] => 1 } open($etab, '<', '/var/lib/nfs/etab') ? <$etab> : () };
    };
    my $folder = $_[0] =~ s{/?\z}{/}r;
    return !$exported->{ $_[0] } && grep { index($_, $folder) == 0 } keys %$exported;
}

sub mountd_event {
    local $_ = shift;
    return ($2 eq 'attached' ? 'attach' : 'detach', undef, $3 // $4, undef, "NFS $1")
        if /\A(v4\.\d) client (attached|detached): \S+ from "(?:\[([^\]]+)\]|([^":]+)):\d+"\z/;
    return ('mount-refused', undef, $1, undef, 'nothing is exported to it') if /\Afailed authentication for IP (\S+)\z/;
    if (my ($answer, $path, $rules) = /\A(granted|denied) access to (.*) for (\S+)\z/s) {
        # mountd names the client by all the rules that match it. Those of sparklab are addresses.
        my ($address) = grep { /\A[\d.]+\z|\A[0-9a-f]*:[0-9a-f:.]+\z/ } split /,/, $rules;
        return if $answer eq 'granted' && is_only_above_exports($path);
        return ($answer eq 'granted' ? 'mount' : 'mount-refused', undef, $address // $rules, $path, undef);
    }
    return ('mount', undef, $1, $2, 'NFS v3') if /\Aauthenticated mount request from (\S+):\d+ for (.*) \(.*\)\z/s;
    return ('mount-refused', undef, $1, $2, "NFS v3: $3")
        if /\Arefused mount request from (\S+) for (.*?)(?: \(.*\))?: ([^:]*)\z/s;
    return;
}

sub ganesha_event {
    my ($path, $client) = $_[0] =~ /\A[^\[]*\[\w+\] \w+ :\w+ :INFO :Access not allowed on Export_Id \d+ (.*) for client (\S+)$/
        or return;
    return ('mount-refused', undef, $client, $path, undef);
}

sub event_of {
    my ($program, $message) = @_;
    return $wants{mounts} ? mountd_event($message) : () if $program eq 'rpc.mountd';
    return if !$wants{logins};
    return sshd_event($message) if $program =~ /\Asshd(?:-session|-auth)?\z/;
    return sudo_event($message) if $program eq 'sudo';
    return pam_event($message, $program) if $program =~ /\A(?:login|gdm-password\]?|lightdm|sddm-helper|xrdp-sesman)\z/;
    return;
}
