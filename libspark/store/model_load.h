#pragma once

#include "store/lab.h"
#include "store/model.h"

/* The recorded part of a model. With a user's id, it holds only that user and nodes' owners. */
spark_status model_read(spark_lab *lab, int64_t time, int64_t user_id, struct model *model);
