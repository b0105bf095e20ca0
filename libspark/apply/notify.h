/* Tells the site's command of what people should hear: welcome, nearly-full and access-ending. */
#pragma once

#include "store/lab.h"

/*
 * Call it outside a transaction, once the servers have the records. `measure` asks them how full
 * the homes are. An error is a warning, and what was not delivered is tried again at the next call.
 */
void notify_people(spark_lab *lab, bool measure);
