/* The functions in this folder that run commands; command/ declares those. */
#pragma once

#include "store/request.h"

command_fn cmd_apply, cmd_plan;
command_fn cmd_node_forget, cmd_server_forget;
