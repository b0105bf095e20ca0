#include "identity/realm.h"

enum keytab_source keytab_source(const spark_lab *lab)
{
    if (!*lab_setting(lab, "kerberos.realm"))
        return KEYTABS_NONE;
    if (!*lab_setting(lab, "kerberos.admin_principal"))
        return KEYTABS_SITE;
    return streq(lab_setting(lab, "directory.type"), "ad") ? KEYTABS_ADCLI : KEYTABS_KADMIN;
}
