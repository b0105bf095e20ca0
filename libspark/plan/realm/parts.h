/* What the files behind plan/realm.h share. */
#pragma once

#include "directory/realm_keys.h"
#include "plan/identity_parts.h"
#include "plan/realm.h"

#define REALM_FOLDER "/etc/sparklab-realm"
#define MAPPING_FOLDER HOST_STATE "/principals"
#define MAPPING_FILE MAPPING_FOLDER "/passwd"
#define CLIENT_CONFIG REALM_FOLDER "/krb5.conf"
#define KDC_CONFIG REALM_FOLDER "/kdc.conf"
#define SVCGSSD_IDS "/etc/idmapd.conf.d/sparklab.svcgssd.conf"
#define KDC_FOLDER HOST_STATE "/kdc"
/* The digest of what the KDC's database was made from, and then the versions of the nodes' keys. */
#define KDC_LOADED KDC_FOLDER "/loaded"
#define SITE_TICKET_UNIT "sparklab-site-ticket"

/* For principals that the mapping lacks. It is cut from the realm's name. */
#define REFUSED_ACCOUNT "SPARKLAB"

/* Pending work: the NFS server may still know principals as it did before. */
#define OLD_CONTEXTS "contexts"

#define KEYS_OF(realm) (&(struct realm_keys){(realm)->name, (realm)->secret})

/* host.c */
bool is_own_realm(const char *name);
/* False while it is unknown. */
bool fact_lacks_program(struct plan *plan, const char *path);
/* After a reload of systemd. Without units, that is all. */
void plan_units_restart(struct plan *plan, const char *const *units);
void plan_no_realm_folder(struct plan *plan);
/* These begin their own groups. The file is for both roles of a machine. */
void plan_id_domain(struct plan *plan, const struct wanted_realm *realm);
void plan_no_id_domain(struct plan *plan, bool is_server);

/* keytab.c: a server's keys, among the site's own in /etc/krb5.keytab. It begins a group. */
void plan_server_keys(struct plan *plan, const struct wanted_realm *realm);
/* The realms in which the site has given it keys for NFS, each after a comma. */
const char *fact_sites_realms(struct plan *plan);
/* For a file that is no text. Without any bytes, it is removed. */
void plan_key_file(struct plan *plan, const char *path, const struct buffer *bytes);
struct principal service_principal(struct plan *plan, const struct wanted_realm *realm,
                                   const char *service, const char *host);

/* mapping.c */
/* Before a server's keys or mapping change. plan/server.c sees to the reload. */
void plan_owe_reload(struct plan *plan, const struct wanted_realm *realm);
bool plan_mapping(struct plan *plan, const struct wanted_realm *realm);
