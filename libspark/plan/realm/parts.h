/* What the files behind plan/realm.h share. */
#pragma once

#include "directory/realm_keys.h"
#include "plan/identity_parts.h"
#include "plan/realm.h"

#define REALM_FOLDER "/etc/sparklab-realm"
#define MAPPING_FOLDER HOST_STATE "/principals"
#define MAPPING_FILE MAPPING_FOLDER "/passwd"
#define CLIENT_CONFIG REALM_FOLDER "/krb5.conf"
#define OWN_TICKETS_CONFIG "/etc/nfs.conf.d/sparklab-realm-tickets.conf"
#define KDC_CONFIG REALM_FOLDER "/kdc.conf"
#define SVCGSSD_IDS "/etc/idmapd.conf.d/sparklab.svcgssd.conf"
#define KDC_FOLDER HOST_STATE "/kdc"
/* The digest of what the KDC's database was made from, and then the versions of the nodes' keys. */
#define KDC_LOADED KDC_FOLDER "/loaded"
#define SITE_TICKET_UNIT "sparklab-site-ticket"

/*
 * A principal that the mapping lacks would be nobody, and stay so once it is back. So it gets an
 * account, cut from the realm's name, whose gid is invalid: for that the kernel makes no context.
 */
#define MAPPING_HEAD GENERATED_MARK "SPARKLAB:*:65534:4294967295:::\n"

/* Pending work: the NFS server may still know principals as it did before. */
#define OLD_CONTEXTS "contexts"

#define AUTO_KEYS_OF(keys, wanted)                                                                 \
    CLEANUP(realm_keys_free)                                                                       \
    struct realm_keys keys = {.realm = (wanted)->name, .secret = (wanted)->secret}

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
/* The wanted mapping without its head. */
const char *principal_lines(const struct wanted_realm *realm);
/* Before a server's keys or mapping change. plan/server.c sees to the reload. */
void plan_owe_reload(struct plan *plan, const struct wanted_realm *realm);
bool plan_mapping(struct plan *plan, const struct wanted_realm *realm);
