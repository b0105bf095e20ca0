/* The functions in this folder that run commands; command/ declares those. */
#pragma once

#include "store/request.h"

command_fn cmd_audit_collect;
command_fn cmd_node_enroll;
command_fn cmd_user_archive, cmd_user_restore;
command_fn cmd_user_move;
command_fn cmd_user_purge, cmd_user_hold, cmd_user_unhold;
command_fn cmd_snapshot_take, cmd_snapshot_list, cmd_snapshot_remove;
command_fn cmd_snapshot_versions, cmd_snapshot_restore;
command_fn cmd_backup_set, cmd_backup_off, cmd_backup_run, cmd_backup_list, cmd_backup_check,
    cmd_backup_restore;
command_fn cmd_db_backup;
command_fn cmd_db_restore;
command_fn cmd_image_add;
command_fn cmd_image_dnsmasq;
command_fn cmd_node_reimage;
command_fn cmd_node_replace;
