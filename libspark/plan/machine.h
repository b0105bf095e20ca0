/* Which unit a host is, and which system runs on it. */
#pragma once

#include "steps/facts.h"

#define MACHINE_ID_FILE "/etc/machine-id"
/* Where a reimage's setup leaves its token. */
#define REIMAGE_STATE "/var/lib/sparklab-reimage"

/* Each gives a text that is safe for a terminal, and "" for none. */

/* The first line of what a host has reported, without the blanks around it, and cut if it is long.
 */
const char *reported_line(struct plan *plan, const char *text);
/* The firmware's, unless that is a vendor's placeholder; else the one in /etc/dgx-release. */
const char *fact_serial(struct plan *plan);
/* What the records hold for this content of MACHINE_ID_FILE. */
const char *machine_id_digest(struct plan *plan, const char *content);
