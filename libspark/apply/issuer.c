#include "apply/issuer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "directory/computers.h"
#include "directory/kadmin.h"
#include "plan/identity.h"

spark_status issuer_open(struct issuer *issuer)
{
    spark_lab *lab = issuer->lab;
    const char *keytab = lab_setting(lab, "kerberos.admin_keytab");
    const struct realm_access login = {
        .realm = lab_setting(lab, "kerberos.realm"),
        .kdcs = lab_setting(lab, "kerberos.kdc"),
        .admin_server = lab_setting(lab, "kerberos.admin_server"),
        .principal = lab_setting(lab, "kerberos.admin_principal"),
        .keytab = keytab,
    };
    AUTO_BUFFER(path);

    if (!*keytab)
        return lab_fail(lab, BAD_SETTING, "kerberos.admin_principal needs kerberos.admin_keytab");
    if (access(keytab, R_OK) != 0)
        return lab_fail(lab, BAD_SETTING, "cannot read %s: %s; check kerberos.admin_keytab", keytab,
                        strerror(errno));
    /* Of two commands that give one host new keys, the slower could deliver the older ones last. */
    TRY(lab_state_path(lab, STATE_SECRETS "/keytabs.lock", &path));
    issuer->lock = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (issuer->lock < 0 || flock(issuer->lock, LOCK_EX) != 0)
        return lab_fail(lab, SYSTEM_ERROR, "cannot lock %s: %s", path.data, strerror(errno));
    if (keytab_source(lab->settings) == KEYTABS_ADCLI)
        return domain_open(lab->settings, &issuer->domain, &lab->error);
    return realm_open(&login, &issuer->realm, &lab->error);
}

void issuer_close(struct issuer *issuer)
{
    realm_close(&issuer->realm);
    domain_close(&issuer->domain);
    close_descriptor(&issuer->lock);
}

spark_status issuer_key_version(struct issuer *issuer, const char *name, int64_t *version)
{
    struct error *error = &issuer->lab->error;
    int64_t host_version;
    int64_t nfs_version;

    if (issuer->domain) {
        bool exists;
        TRY(domain_has_computer(issuer->domain, name, &exists, error));
        *version = exists;
        return SPARK_OK;
    }
    TRY(realm_key_version(issuer->realm, "host", name, &host_version, error));
    TRY(realm_key_version(issuer->realm, "nfs", name, &nfs_version, error));
    *version = host_version + nfs_version;
    return SPARK_OK;
}

struct keytab_task issuer_task(const struct issuer *issuer, const char *name, bool may_renew)
{
    return (struct keytab_task){.realm = lab_setting(issuer->lab, "kerberos.realm"),
                                .name = name,
                                .controller =
                                    issuer->domain ? domain_controller(issuer->domain) : NULL,
                                .may_renew = may_renew && issuer->keep_previous};
}

spark_status issuer_issue(struct issuer *issuer, struct keytab_task *task)
{
    struct error *error = &issuer->lab->error;

    TRY(issuer->domain ? domain_prepare_computer(issuer->domain, task->name, &task->secret, error)
                       : realm_issue_keytab(issuer->realm, task->name, &task->present,
                                            issuer->keep_previous, &task->secret, error));
    return buffer_check(&task->secret, error);
}

spark_status issuer_delete(struct issuer *issuer, const char *name)
{
    struct error *error = &issuer->lab->error;

    return issuer->domain ? domain_delete_computer(issuer->domain, name, error)
                          : realm_delete_host(issuer->realm, name, error);
}
