/* What the Kerberos settings come to. */
#pragma once

#include "policy/model.h"

enum keytab_source {
    KEYTABS_NONE, /* no realm is set */
    KEYTABS_SITE,
    KEYTABS_KADMIN,
    KEYTABS_ADCLI,
};

enum keytab_source keytab_source(const spark_lab *lab);
