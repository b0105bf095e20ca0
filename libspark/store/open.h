/* Opens the database and brings its schema up to date. */
#pragma once

#include "store/lab.h"

MUST_USE spark_status store_open(spark_lab *lab, bool create);
void store_close(spark_lab *lab);
