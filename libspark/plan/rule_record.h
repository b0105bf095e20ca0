/*
 * The record that a server keeps of its export rules. Those in it have been in force, and are safe
 * with the groups and folders that the server has, so they may be loaded at any time.
 */
#pragma once

#include "policy/shares.h"
#include "steps/plan.h"

#define RULE_RECORD HOST_STATE "/rules"

enum record_state {
    RECORD_NONE,      /* missing or garbled */
    RECORD_OPEN,      /* other rules may be in force too */
    RECORD_CONFIRMED, /* no others are */
};

spark_status rule_record_write(const shares *list, enum record_state state, struct buffer *out,
                               struct error *error);
/* The list is sorted, and points into the plan's memory. */
enum record_state rule_record_read(struct plan *plan, const char *text, shares *list);
