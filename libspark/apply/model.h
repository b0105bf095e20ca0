/* Loads a model: the store reads the records, and policy works out who may reach what. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

/* Call it inside a transaction, so that all tables are read at one moment. */
spark_status model_load(spark_lab *lab, int64_t time, struct model *model);
/* The same at a cost that does not grow with the years; see model_read_for_hosts(). */
spark_status model_load_for_hosts(spark_lab *lab, int64_t time, struct model *model);
/* The same with these users alone. What nodes give is right only for those whose owners they are.
 */
spark_status model_load_some(spark_lab *lab, int64_t time, const integers *user_ids,
                             struct model *model);
/*
 * The present, for questions about one user, at a cost that does not grow with the others. Of those
 * it holds only the owners of nodes, so an export may seem writable on a node where it is not.
 */
spark_status model_load_one(spark_lab *lab, int64_t user_id, struct model *model);
/* The same for questions about nodes alone. */
#define model_load_nodes(lab, model) model_load_one((lab), -1, (model))
/* The present, in a read transaction of its own unless a change is open. */
spark_status model_load_now(spark_lab *lab, struct model *model);
