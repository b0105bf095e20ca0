/* The functions of spark.h that stand for one command each. */
#include "base/options.h"
#include "store/lab.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

// clang-format off
#define FUNCTION(name, words, operands, answer, ...) \
    spark_status name(spark_lab *lab, __VA_ARGS__) { return spark_call(lab, words, operands, options, answer); }
#define CHANGE(name, words) FUNCTION(name, words, NULL, NULL, const spark_option *options)
#define CHANGE_1(name, words) \
    FUNCTION(name, words, LIST(first), NULL, const char *first, const spark_option *options)
#define CHANGE_2(name, words) \
    FUNCTION(name, words, LIST(first, second), NULL, const char *first, const char *second, const spark_option *options)
#define CHANGE_LIST(name, words) \
    FUNCTION(name, words, logins, NULL, const char *const *logins, const spark_option *options)
#define CHANGE_1_LIST(name, words) \
    spark_status name(spark_lab *lab, const char *first, const char *const *logins, const spark_option *options) \
    { return call_with_list(lab, words, first, logins, options); }
#define QUERY(name, words) FUNCTION(name, words, NULL, answer, const spark_option *options, char **answer)
#define QUERY_1(name, words) \
    FUNCTION(name, words, LIST(first), answer, const char *first, const spark_option *options, char **answer)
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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CHANGE(spark_init, "init")
QUERY(spark_config_list, "config list")
QUERY_1(spark_config_get, "config get")
CHANGE_2(spark_config_set, "config set")
QUERY(spark_directory_test, "directory test")
CHANGE(spark_sync, "sync")
QUERY(spark_directory_conflicts, "directory conflicts")
CHANGE(spark_directory_migrate, "directory migrate")
CHANGE_1(spark_keytab_rotate, "keytab rotate")
QUERY(spark_keytab_list, "keytab list")
CHANGE_1(spark_server_add, "server add")
CHANGE_1(spark_server_enroll, "server enroll")
CHANGE_1(spark_server_set, "server set")
CHANGE_1(spark_server_remove, "server remove")
CHANGE_1(spark_server_forget, "server forget")
QUERY(spark_server_list, "server list")
QUERY_1(spark_server_show, "server show")
CHANGE_1(spark_node_add, "node add")
CHANGE_1(spark_node_enroll, "node enroll")
CHANGE_1(spark_node_set, "node set")
CHANGE_1(spark_node_remove, "node remove")
CHANGE_1(spark_node_forget, "node forget")
CHANGE_1_LIST(spark_node_assign, "node assign")
CHANGE_1(spark_node_release, "node release")
CHANGE_1(spark_node_quarantine, "node quarantine")
CHANGE_1(spark_node_resume, "node resume")
CHANGE_1(spark_node_reimage, "node reimage")
CHANGE_1(spark_node_replace, "node replace")
CHANGE_1(spark_node_import, "node import")
QUERY(spark_node_list, "node list")
QUERY_1(spark_node_show, "node show")
CHANGE_2(spark_pool_add_nodes, "pool add-node")
CHANGE_2(spark_pool_remove_nodes, "pool remove-node")
QUERY(spark_pool_list, "pool list")
CHANGE_2(spark_image_add, "image add")
CHANGE_1(spark_image_remove, "image remove")
QUERY(spark_image_list, "image list")
QUERY(spark_image_installer, "image installer")
QUERY_1(spark_image_dnsmasq, "image dnsmasq")
CHANGE_LIST(spark_user_add, "user add")
CHANGE_LIST(spark_user_set, "user set")
CHANGE_LIST(spark_user_suspend, "user suspend")
CHANGE_LIST(spark_user_resume, "user resume")
CHANGE_LIST(spark_user_remove, "user remove")
CHANGE_1(spark_user_resolve, "user resolve")
CHANGE_LIST(spark_user_move, "user move")
CHANGE_LIST(spark_user_archive, "user archive")
CHANGE_LIST(spark_user_restore, "user restore")
CHANGE_LIST(spark_user_purge, "user purge")
CHANGE_LIST(spark_user_hold, "user hold")
CHANGE_LIST(spark_user_unhold, "user unhold")
QUERY(spark_user_list, "user list")
QUERY_1(spark_user_show, "user show")
CHANGE_1(spark_group_add, "group add")
CHANGE_1(spark_group_set, "group set")
CHANGE_1(spark_group_remove, "group remove")
CHANGE_1_LIST(spark_group_add_members, "group add-member")
CHANGE_1_LIST(spark_group_remove_members, "group remove-member")
CHANGE_2(spark_group_import, "group import")
QUERY(spark_group_list, "group list")
QUERY_1(spark_group_show, "group show")
QUERY_1(spark_group_members, "group members")
CHANGE_1(spark_export_add, "export add")
CHANGE_1(spark_export_set, "export set")
CHANGE_1(spark_export_remove, "export remove")
CHANGE_1(spark_export_grant, "export grant")
CHANGE_1(spark_export_revoke, "export revoke")
QUERY(spark_export_list, "export list")
QUERY_1(spark_export_show, "export show")
QUERY(spark_quota_report, "quota report")
CHANGE_1(spark_term_onboard, "term onboard")
CHANGE_1(spark_term_close, "term close")
QUERY(spark_term_list, "term list")
QUERY_1(spark_term_show, "term show")
QUERY(spark_adopt, "adopt")
QUERY_1(spark_plan, "plan")
QUERY_1(spark_apply, "apply")
QUERY(spark_lab_status, "status")
QUERY_1(spark_why, "why")
QUERY(spark_audit_who, "audit who")
QUERY(spark_audit_access, "audit access")
QUERY(spark_audit_log, "audit log")
QUERY_1(spark_audit_show, "audit show")
QUERY_1(spark_audit_collect, "audit collect")
QUERY(spark_audit_anchor, "audit anchor")
QUERY(spark_audit_verify, "audit verify")
QUERY(spark_audit_report, "audit report")
QUERY_1(spark_doctor, "doctor")
QUERY_1(spark_bench, "bench")
QUERY(spark_metrics, "metrics")
QUERY_1(spark_db_backup, "db backup")
QUERY_1(spark_db_restore, "db restore")
QUERY(spark_db_check, "db check")
QUERY(spark_inventory, "inventory")
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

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
