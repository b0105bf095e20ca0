/* Ansible's patterns of hosts: spark[01:08], spark[1:9:2], rack-[a:c]. */
#pragma once

#include "base/vector.h"

/* Fills a list that is empty. */
MUST_USE spark_status ansible_hosts_expand(const char *pattern, strings *names,
                                           struct error *error);
