/* What the Kerberos settings come to. */
#include "plan/identity.h"

#include "base/text.h"

enum keytab_source keytab_source(const struct settings *settings)
{
    if (!*setting_text(settings, "kerberos.realm"))
        return KEYTABS_NONE;
    if (!*setting_text(settings, "kerberos.admin_principal"))
        return KEYTABS_SITE;
    return streq(setting_text(settings, "directory.type"), "ad") ? KEYTABS_ADCLI : KEYTABS_KADMIN;
}

static void add_in_lower_case(struct buffer *out, const char *text)
{
    size_t start = out->length;

    buffer_add(out, text);
    if (out->length > start)
        text_lower(out->data + start);
}

void kerberos_domain(const struct settings *settings, struct buffer *domain)
{
    const char *chosen = setting_text(settings, "kerberos.domain");

    add_in_lower_case(domain, *chosen ? chosen : setting_text(settings, "kerberos.realm"));
}

const struct host *keytab_holder(const struct host *host)
{
    const struct server *server = host->is_server ? NULL : ((const struct node *)host)->also_server;

    return server ? &server->host : host;
}

void host_kerberos_name(const struct settings *settings, const struct host *host,
                        struct buffer *name)
{
    const char *own = keytab_holder(host)->name;

    add_in_lower_case(name, own);
    if (strchr(own, '.'))
        return;
    buffer_add_char(name, '.');
    kerberos_domain(settings, name);
}
