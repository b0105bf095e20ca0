/* SSSD on the nodes, which looks the directory's people up and checks their passwords. */
#pragma once

#include "host/script.h"

/* Settings that cannot be used become each node's problem, so that they block no other change. */
MUST_USE spark_status sssd_describe(struct script *script);
