/* The functions of spark.h that stand for one command each. */
#include "base/options.h"
#include "store/lab.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

// clang-format off
#define FUNCTION(name, words, operands, answer, ...) \
    spark_status name(spark_lab *lab, __VA_ARGS__) { return spark_call(lab, words, operands, options, answer); }
#define CHANGE(name, words) FUNCTION(name, words, NULL, NULL, const spark_option *options)
#define CHANGE_1(name, words, first) \
    FUNCTION(name, words, LIST(first), NULL, const char *(first), const spark_option *options)
#define CHANGE_2(name, words, first, second) \
    FUNCTION(name, words, LIST(first, second), NULL, const char *(first), const char *(second), const spark_option *options)
#define CHANGE_LIST(name, words) \
    FUNCTION(name, words, logins, NULL, const char *const *logins, const spark_option *options)
#define CHANGE_1_LIST(name, words, first) \
    spark_status name(spark_lab *lab, const char *(first), const char *const *logins, const spark_option *options) \
    { return call_with_list(lab, words, first, logins, options); }
#define QUERY(name, words, answer) FUNCTION(name, words, NULL, answer, const spark_option *options, char **(answer))
#define QUERY_1(name, words, first, answer) \
    FUNCTION(name, words, LIST(first), answer, const char *(first), const spark_option *options, char **(answer))
// clang-format on

static spark_status call_with_list(spark_lab *lab, const char *words, const char *first,
                                   const char *const *rest, const spark_option *options)
{
    size_t count = 0;

    while (rest && rest[count])
        count++;

    AUTO_FREE const char **operands = calloc(count + 2, sizeof(*operands));
    if (!operands)
        return fail_memory(&lab->error);
    operands[0] = first;
    while (count--)
        operands[count + 1] = rest[count];
    return spark_call(lab, words, operands, options, NULL);
}

static spark_status call_with_option(spark_lab *lab, const char *words, const char *operand,
                                     spark_option first, const spark_option *rest, char **answer)
{
    size_t count = 0;

    while (rest && rest[count].name)
        count++;

    AUTO_FREE spark_option *options = calloc(count + 2, sizeof(*options));
    if (!options)
        return fail_memory(&lab->error);
    options[0] = first;
    while (count--)
        options[count + 1] = rest[count];
    return spark_call(lab, words, LIST(operand), options, answer);
}

CHANGE(spark_init, "init")
QUERY(spark_config_list, "config list", json)
QUERY_1(spark_config_get, "config get", key, json)
CHANGE_2(spark_config_set, "config set", key, value)
QUERY(spark_directory_test, "directory test", json)
CHANGE(spark_sync, "sync")
QUERY(spark_directory_conflicts, "directory conflicts", json)
CHANGE(spark_directory_migrate, "directory migrate")
CHANGE_1(spark_keytab_rotate, "keytab rotate", hosts)
QUERY(spark_keytab_list, "keytab list", json)
CHANGE_1(spark_server_add, "server add", name)
CHANGE_1(spark_server_enroll, "server enroll", name)
CHANGE_1(spark_server_set, "server set", name)
CHANGE_1(spark_server_remove, "server remove", name)
CHANGE_1(spark_server_forget, "server forget", name)
QUERY(spark_server_list, "server list", json)
QUERY_1(spark_server_show, "server show", name, json)
CHANGE_1(spark_node_add, "node add", hosts)
CHANGE_1(spark_node_enroll, "node enroll", hosts)
CHANGE_1(spark_node_set, "node set", hosts)
CHANGE_1(spark_node_remove, "node remove", hosts)
CHANGE_1(spark_node_forget, "node forget", hosts)
CHANGE_1_LIST(spark_node_assign, "node assign", hosts)
CHANGE_1(spark_node_release, "node release", hosts)
CHANGE_1(spark_node_quarantine, "node quarantine", hosts)
CHANGE_1(spark_node_resume, "node resume", hosts)
CHANGE_1(spark_node_reimage, "node reimage", hosts)
CHANGE_1(spark_node_replace, "node replace", name)
CHANGE_1(spark_node_import, "node import", path)
QUERY(spark_node_list, "node list", json)
QUERY_1(spark_node_show, "node show", name, json)
CHANGE_2(spark_pool_add_nodes, "pool add-node", pool, hosts)
CHANGE_2(spark_pool_remove_nodes, "pool remove-node", pool, hosts)
QUERY(spark_pool_list, "pool list", json)
CHANGE_2(spark_image_add, "image add", name, path)
CHANGE_1(spark_image_remove, "image remove", name)
QUERY(spark_image_list, "image list", json)
QUERY(spark_image_installer, "image installer", text)
QUERY_1(spark_image_dnsmasq, "image dnsmasq", hosts, text)
CHANGE_LIST(spark_user_add, "user add")
CHANGE_LIST(spark_user_set, "user set")
CHANGE_LIST(spark_user_suspend, "user suspend")
CHANGE_LIST(spark_user_resume, "user resume")
CHANGE_LIST(spark_user_remove, "user remove")
CHANGE_1(spark_user_resolve, "user resolve", login)
CHANGE_LIST(spark_user_move, "user move")
CHANGE_LIST(spark_user_archive, "user archive")
CHANGE_LIST(spark_user_restore, "user restore")
CHANGE_LIST(spark_user_purge, "user purge")
CHANGE_LIST(spark_user_hold, "user hold")
CHANGE_LIST(spark_user_unhold, "user unhold")
QUERY(spark_user_list, "user list", json)
QUERY_1(spark_user_show, "user show", login, json)
CHANGE_1(spark_group_add, "group add", name)
CHANGE_1(spark_group_set, "group set", name)
CHANGE_1(spark_group_remove, "group remove", name)
CHANGE_1_LIST(spark_group_add_members, "group add-member", name)
CHANGE_1_LIST(spark_group_remove_members, "group remove-member", name)
CHANGE_2(spark_group_import, "group import", name, path)
QUERY(spark_group_list, "group list", json)
QUERY_1(spark_group_show, "group show", name, json)
QUERY_1(spark_group_members, "group members", name, json)
CHANGE_1(spark_export_add, "export add", name)
CHANGE_1(spark_export_set, "export set", name)
CHANGE_1(spark_export_remove, "export remove", name)
CHANGE_1(spark_export_grant, "export grant", name)
CHANGE_1(spark_export_revoke, "export revoke", name)
QUERY(spark_export_list, "export list", json)
QUERY_1(spark_export_show, "export show", name, json)
QUERY(spark_quota_report, "quota report", json)
CHANGE_1(spark_term_onboard, "term onboard", path)
CHANGE_1(spark_term_close, "term close", name)
QUERY(spark_term_list, "term list", json)
QUERY_1(spark_term_show, "term show", name, json)
QUERY(spark_adopt, "adopt", json)
QUERY_1(spark_plan, "plan", hosts, json)
QUERY_1(spark_apply, "apply", hosts, json)
QUERY(spark_lab_status, "status", json)
QUERY_1(spark_why, "why", login, json)
QUERY(spark_audit_who, "audit who", json)
QUERY(spark_audit_access, "audit access", json)
QUERY(spark_audit_log, "audit log", json)
QUERY_1(spark_audit_show, "audit show", entry, json)
QUERY_1(spark_audit_collect, "audit collect", hosts, json)
QUERY(spark_audit_anchor, "audit anchor", json)
QUERY(spark_audit_verify, "audit verify", json)
QUERY(spark_audit_report, "audit report", json)
QUERY_1(spark_doctor, "doctor", hosts, json)
QUERY_1(spark_bench, "bench", hosts, json)
QUERY(spark_metrics, "metrics", text)
QUERY_1(spark_db_backup, "db backup", path, json)
QUERY_1(spark_db_restore, "db restore", path, json)
QUERY(spark_db_check, "db check", json)
QUERY(spark_inventory, "inventory", text)

spark_status spark_user_set_password(spark_lab *lab, const char *login, const char *password,
                                     const spark_option *options)
{
    if (!password)
        return call_with_option(lab, "user passwd", login, (spark_option){"delete", NULL}, options,
                                NULL);
    spark_set_input(lab, password, strlen(password));
    return spark_call(lab, "user passwd", LIST(login), options, NULL);
}

spark_status spark_quota_set(spark_lab *lab, const char *login, const char *size,
                             const spark_option *options)
{
    return spark_call(lab, "quota set", login && size ? LIST(login, size) : LIST(size), options,
                      NULL);
}

spark_status spark_node_run(spark_lab *lab, const char *hosts, const char *command,
                            const spark_option *options, char **json)
{
    return spark_call(lab, "node run", LIST(hosts, command), options, json);
}

spark_status spark_node_cancel_reimage(spark_lab *lab, const char *hosts,
                                       const spark_option *options)
{
    return call_with_option(lab, "node reimage", hosts, (spark_option){"cancel", NULL}, options,
                            NULL);
}

spark_status spark_bench_clean(spark_lab *lab, const spark_option *options)
{
    return call_with_option(lab, "bench", NULL, (spark_option){"clean", NULL}, options, NULL);
}

spark_status spark_bench_list(spark_lab *lab, const spark_option *options, char **json)
{
    return call_with_option(lab, "bench", NULL, (spark_option){"history", NULL}, options, json);
}

spark_status spark_bench_show(spark_lab *lab, const char *run, const spark_option *options,
                              char **json)
{
    return call_with_option(lab, "bench", NULL, (spark_option){"show", run}, options, json);
}
