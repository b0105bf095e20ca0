/* What a file needs to declare commands. spark.h describes the fields of a declaration. */
#pragma once

#include "apply/commands.h"
#include "apply/commit.h"
#include "command/options.h"
#include "command/stay.h"
#include "jobs/commands.h"
#include "report/commands.h"

#define OPTIONS(...) ((const struct spark_option_spec[]){__VA_ARGS__, {0}})
#define COLUMNS(...) ((const struct spark_column[]){__VA_ARGS__, {0}})
#define COMMANDS(...) ((const struct spark_command[]){__VA_ARGS__, {0}})

// clang-format off
#define USE_COLUMNS {"node", "NODE", SPARK_TEXT}, {"state", "STATE", SPARK_TEXT}, \
    {"gpu_percent", "GPU%", SPARK_NUMBER}, {"available_bytes", "FREE", SPARK_SIZE}, \
    {"read_bytes_per_second", "READ/S", SPARK_SIZE}, {"written_bytes_per_second", "WRITE/S", SPARK_SIZE}, \
    {"idle_seconds", "IDLE", SPARK_NUMBER}, {"users", "PEOPLE (GPU+RSS)", SPARK_TEXT}
// clang-format on

/* Who may run a command. Administrators may run all. */
enum {
    ADMINS = SPARK_ADMIN,
    OPERATORS = SPARK_ADMIN | SPARK_OPERATOR,
    AUDITORS = SPARK_ADMIN | SPARK_AUDITOR,
    ALL_ROLES = SPARK_ADMIN | SPARK_OPERATOR | SPARK_AUDITOR,
};

extern const struct spark_option_spec enroll_options[];

/* Functions that stand in another file of this folder than their declaration. */
command_fn cmd_config_set;
command_fn cmd_node_assign, cmd_node_release, cmd_node_quarantine, cmd_node_resume;
command_fn cmd_node_import;
command_fn cmd_node_run;
command_fn cmd_group_import;
command_fn cmd_directory_set, cmd_directory_test;
command_fn cmd_term_onboard;
command_fn cmd_user_add_key, cmd_user_remove_key;
command_fn cmd_user_set_password;
command_fn cmd_user_resolve;

/* Makes these users the node's only owners. */
spark_status node_assign(spark_lab *lab, int64_t node_id, const integers *user_ids, bool sudo,
                         int64_t ends_at);
/* Adds them as owners, unless the node is someone else's. */
spark_status node_take_if_free(spark_lab *lab, int64_t node_id, const integers *user_ids,
                               int64_t ends_at);
