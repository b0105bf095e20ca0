/* The functions in this folder that run commands; command/ declares those. */
#pragma once

#include "store/request.h"

command_fn cmd_audit_access;
command_fn cmd_audit_anchor;
command_fn cmd_audit_log, cmd_audit_show;
command_fn cmd_audit_report;
command_fn cmd_audit_verify;
command_fn cmd_audit_who;
command_fn cmd_db_check;
command_fn cmd_doctor;
command_fn cmd_inventory;
command_fn cmd_metrics;
command_fn cmd_lab_status;
command_fn cmd_why;
