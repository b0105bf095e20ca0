# shellcheck shell=bash
# A certificate authority for tests.

# new_certificate PATH SUBJECT OPTION...: writes PATH.key and PATH.pem.
new_certificate() {
    quietly openssl req -x509 -config /dev/null -days 365 -newkey ec \
        -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout "$1.key" -out "$1.pem" -subj "/CN=$2" "${@:3}"
}

# issue_certificate CA_FOLDER FOLDER FQDN ADDRESS: writes server.key, server.pem and ca.pem.
issue_certificate() {
    local ca=$1/ca
    if [[ ! -e $ca.pem ]]; then
        mkdir -p "$1"
        new_certificate "$ca" 'Lab test CA' -addext basicConstraints=critical,CA:TRUE \
            -addext keyUsage=critical,keyCertSign
    fi
    new_certificate "$2/server" "$3" -CA "$ca.pem" -CAkey "$ca.key" \
        -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:$3,DNS:${3%%.*},IP:$4"
    cp "$ca.pem" "$2/ca.pem"
}
