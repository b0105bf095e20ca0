/* Commits on the way, for work that must be on record before it goes on. */
#pragma once

#include "apply/desired.h"

/* Commits what is recorded so far. The hosts follow at the command's own commit. */
MUST_USE spark_status checkpoint(spark_lab *lab);
/* The same, and replaces `desired`, for a caller that brings the hosts to it sooner. */
MUST_USE spark_status checkpoint_into(spark_lab *lab, struct desired *desired);
