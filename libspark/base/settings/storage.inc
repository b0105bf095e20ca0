/* Servers, mounts and quotas. */
{"quota.default", "0", "the size of a home when neither user nor group has a quota; 0 is no limit", TEXT(check_size)},
{"nfs.read_back", "yes", "ask each NFS server for its export list after applying", FLAG},
