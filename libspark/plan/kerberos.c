#include "plan/kerberos.h"

#include "plan/accounts.h"
#include "plan/realm.h"
#include "policy/shares.h"
#include "store/db.h"

static const struct host_file realm_file = {"krb5", "/etc/sparklab-krb5.conf", NULL, NULL};
static const struct host_file sshd_file = {"sshd", "/etc/ssh/sshd_config.d/sparklab-kerberos.conf",
                                           NULL, NULL};
static const struct host_file idmap_file = {"idmap", "/etc/idmapd.conf.d/sparklab.conf", NULL,
                                            NULL};
static const struct host_file acceptor_file = {"gss", "/etc/nfs.conf.d/sparklab-kerberos.conf",
                                               NULL, NULL};

static bool server_is_secure(const struct model *model, const struct server *server)
{
    EACH (export, &model->exports)
        if (export->server == server && !streq(export_security(export), "sys"))
            return true;
    return !streq(server->security, "sys");
}

static bool any_server_is_secure(const struct model *model)
{
    EACH (server, &model->servers)
        if (server_is_secure(model, server))
            return true;
    return false;
}

static spark_status want_realm(struct script *script)
{
    spark_lab *lab = script->lab;
    AUTO_STRINGS(kdcs);
    AUTO_BUFFER(lines);
    AUTO_BUFFER(domain);

    TRY(strings_split(&kdcs, lab_setting(lab, "kerberos.kdc"), " ,", &lab->error));
    EACH (kdc, &kdcs)
        buffer_printf(&lines, "        kdc = %s\n", *kdc);
    kerberos_domain(lab, &domain);
    script->text.failed |= lines.failed || domain.failed;
    script_want_template(
        script, realm_file, "identity/krb5.conf",
        (const struct template_value[]){{"realm", lab_setting(lab, "kerberos.realm")},
                                        {"domain", buffer_text(&domain)},
                                        {"kdcs", buffer_text(&lines)},
                                        {0}});
    return SPARK_OK;
}

static spark_status describe_code(struct script *script)
{
    enum keytab_source source = keytab_source(script->lab);

    script_include_for(script, QUICK_CHECK_KERBEROS, "identity/kerberos.sh");
    script_set(script, "realm", script_setting(script, "kerberos.realm"));
    script_set(script, "keytab_owner", source > KEYTABS_SITE ? "sparklab" : "site");
    if (source != KEYTABS_NONE)
        return want_realm(script);
    script_want_absent(script, realm_file);
    return SPARK_OK;
}

static void want_name_mapping(struct script *script, bool is_wanted)
{
    AUTO_BUFFER(domain);

    if (!is_wanted) {
        script_want_absent(script, idmap_file);
        return;
    }
    kerberos_domain(script->lab, &domain);
    script->text.failed |= domain.failed;
    script_want_template(
        script, idmap_file, "identity/idmapd.conf",
        (const struct template_value[]){{"realm", script_setting(script, "kerberos.realm")},
                                        {"domain", buffer_text(&domain)},
                                        {0}});
}

static spark_status describe_host(struct script *script, const struct host *host, bool is_secure)
{
    spark_lab *lab = script->lab;
    bool has_realm = keytab_source(lab) != KEYTABS_NONE;
    int64_t is_stale = false;
    AUTO_BUFFER(name);

    if (has_realm) {
        host_kerberos_name(lab, host, &name);
        TRY(db_integer(lab, &is_stale,
                       "SELECT issued_at IS NULL FROM keytabs WHERE realm = ? AND name = ?",
                       lab_setting(lab, "kerberos.realm"), buffer_text(&name)));
    }
    script_set_buffer(script, "kerberos_name", &name);
    script_set(script, "keytab_is_stale", is_stale ? "yes" : NULL);
    script_set(script, "secure_nfs", is_secure ? "yes" : NULL);
    script->quick_check.needs[QUICK_CHECK_KERBEROS] = has_realm || is_secure;
    want_name_mapping(script, has_realm && is_secure);
    return script_check(script);
}

spark_status kerberos_describe_node_code(struct script *script)
{
    if (keytab_source(script->lab) == KEYTABS_NONE)
        script_want_absent(script, sshd_file);
    else
        script_want_template(script, sshd_file, "identity/sshd.conf",
                             (const struct template_value[]){{"group", LOGIN_GROUP}, {0}});
    return describe_code(script);
}

/* Nodes mount by address, and rpc.gssd finds the server's principal by that address's name. */
static void want_server_names(struct script *script, const struct model *model,
                              const struct node *node)
{
    AUTO_BUFFER(lines);

    EACH (server, &model->servers) {
        const char *target = node->targets[position_in(&model->servers, server)];
        if (!target || keytab_source(script->lab) == KEYTABS_NONE ||
            !server_is_secure(model, server))
            continue;
        buffer_printf(&lines, "%s ", target);
        host_kerberos_name(script->lab, &server->host, &lines);
        buffer_add(&lines, " # sparklab\n");
    }
    script_set_buffer(script, "server_names", &lines);
}

spark_status kerberos_describe_node(struct script *script, const struct model *model,
                                    const struct node *node)
{
    want_server_names(script, model, node);
    return describe_host(script, &node->host, any_server_is_secure(model));
}

spark_status kerberos_describe_server(struct script *script, const struct model *model,
                                      const struct server *server)
{
    spark_lab *lab = script->lab;
    /* The two scripts of one machine must want the same files. */
    bool is_secure =
        server->also_node ? any_server_is_secure(model) : server_is_secure(model, server);
    AUTO_BUFFER(name);

    TRY(describe_code(script));
    script_set(script, "nfs_backend", server->backend);
    if (is_secure && keytab_source(lab) != KEYTABS_NONE && streq(server->backend, "knfsd")) {
        host_kerberos_name(lab, &server->host, &name);
        TRY(buffer_check(&name, &lab->error));
        script_want_template(
            script, acceptor_file, "identity/nfs.conf",
            (const struct template_value[]){
                {"name", buffer_text(&name)}, {"realm", lab_setting(lab, "kerberos.realm")}, {0}});
    } else {
        script_want_absent(script, acceptor_file);
    }
    return describe_host(script, &server->host, is_secure);
}
