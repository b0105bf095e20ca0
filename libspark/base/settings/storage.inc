/* Servers, mounts and quotas. */
{"quota.default", "0", "the size of a home when neither user nor group has a quota; 0 is no limit", TEXT(check_size)},
{"quota.default_files", "0", "the same for the number of files in a home", NUMBER(0, 1000000000000)},
{"nfs.read_back", "yes", "check from the controller too that each NFS server answers, and that the kernel's took the rules", FLAG},
{"nfs.read_ahead", "16M", "how far nodes read ahead in a file", TEXT(check_size)},
{"nfs.subtree_check", "yes", "have the kernel's server check each request against the folders above its file", FLAG},
{"node.subids", "yes", "give users subordinate ids, for rootless containers", FLAG},
{"node.first_subid", "2147483648", "the lowest of them", NUMBER(2147483648, 4000000000)},
{"node.login_message", "yes", "tell users at login where their folders are, and when their access ends", FLAG},
