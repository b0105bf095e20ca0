/* What hosts need for Kerberos, and for SSSD, which checks the directory's passwords. */
#pragma once

#include "plan/input.h"

enum keytab_source {
    KEYTABS_NONE, /* no realm is set */
    KEYTABS_SITE,
    KEYTABS_KADMIN,
    KEYTABS_ADCLI,
};

enum keytab_source keytab_source(const struct settings *settings);
/* A machine has one keytab, so a node that is also a server goes by the server's principals. */
const struct host *keytab_holder(const struct host *host);
/* Appends the FQDN in the host's principals. */
void host_kerberos_name(const struct settings *settings, const struct host *host,
                        struct buffer *name);

/* The part that all nodes share. */
void kerberos_describe_node_code(struct script *script);
void kerberos_describe_node(struct script *script, const struct model *model,
                            const struct plan_input *input, const struct node *node);
void kerberos_describe_server(struct script *script, const struct model *model,
                              const struct plan_input *input, const struct server *server);

/* Whether sparklab writes SSSD's configuration. */
bool sssd_is_managed(const struct settings *settings);
/* Whether the nodes have SSSD, sparklab's or by the settings the site's own. */
bool sssd_is_used(const struct settings *settings);
/* Settings that cannot be used become each node's problem, so that they block no other change. */
void sssd_describe(struct script *script, const struct sssd_files *files);
void sssd_describe_node(struct script *script, const struct model *model,
                        const strings *local_logins, const struct node *node);
