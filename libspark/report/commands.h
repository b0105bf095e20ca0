/* The functions in this folder that run commands; command/ declares those. */
#pragma once

#include "store/request.h"

#define INVENTORY_FORMATS "ansible|ssh-config|known-hosts|dnsmasq|prometheus|slurm|kubernetes"

command_fn cmd_audit_who, cmd_audit_access, cmd_audit_log, cmd_audit_show;
command_fn cmd_audit_anchor, cmd_audit_verify, cmd_audit_report;
command_fn cmd_db_check;
command_fn cmd_doctor;
command_fn cmd_inventory;
command_fn cmd_top, cmd_node_free;
command_fn cmd_metrics;
command_fn cmd_node_list, cmd_node_show;
command_fn cmd_lab_status;
command_fn cmd_why;

/* The sign-off sheet of a benchmark. */
spark_status bench_write_sheet(spark_lab *lab, const json_t *report, const char *path);
