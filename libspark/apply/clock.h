/*
 * The lab's time. The records' time only grows, and what has expired stays so. So a step of more
 * than a day is taken only as far as a host's clock confirms it.
 */
#pragma once

#include "store/lab.h"

/* Before a change, and outside a transaction. It warns of a wrong clock, and goes on. */
spark_status clock_confirm(spark_lab *lab);
/* The same, but SPARK_REFUSED for a wrong clock: for work that can wait until it is right. */
spark_status clock_require(spark_lab *lab);
