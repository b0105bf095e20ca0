/* The systemd timers that keep a lab up to date. */
#pragma once

#include "store/lab.h"

/* Switches them on, if this is the machine's own lab. Trouble is only a warning. */
void timers_enable(spark_lab *lab);
