#include "plan/realm.h"

#include "base/text.h"

enum keytab_source keytab_source(const spark_lab *lab)
{
    if (!*lab_setting(lab, "kerberos.realm"))
        return KEYTABS_NONE;
    if (!*lab_setting(lab, "kerberos.admin_principal"))
        return KEYTABS_SITE;
    return streq(lab_setting(lab, "directory.type"), "ad") ? KEYTABS_ADCLI : KEYTABS_KADMIN;
}

static void add_in_lower_case(struct buffer *out, const char *text)
{
    size_t start = out->length;

    buffer_add(out, text);
    if (out->length > start)
        text_lower(out->data + start);
}

void kerberos_domain(const spark_lab *lab, struct buffer *domain)
{
    const char *chosen = lab_setting(lab, "kerberos.domain");

    add_in_lower_case(domain, *chosen ? chosen : lab_setting(lab, "kerberos.realm"));
}

const struct host *keytab_holder(const struct host *host)
{
    const struct server *server = host->is_server ? NULL : ((const struct node *)host)->also_server;

    return server ? &server->host : host;
}

void host_kerberos_name(const spark_lab *lab, const struct host *host, struct buffer *name)
{
    const char *own = keytab_holder(host)->name;

    add_in_lower_case(name, own);
    if (strchr(own, '.'))
        return;
    buffer_add_char(name, '.');
    kerberos_domain(lab, name);
}
