/* The scripts of all enrolled nodes. What they share is made once; see plan/node.h. */
#pragma once

#include "base/digest.h"
#include "plan/input.h"

struct script_part {
    char *key;
    struct script script;
    char digest[DIGEST_TEXT_SIZE];
};

struct node_scripts {
    const struct model *model;
    const struct plan_input *input;
    struct script_part code;
    VECTOR(struct script_part) profiles;
    size_t *profile_of; /* for each enrolled node of the model, its position in `profiles` */
};

void node_scripts_free(struct node_scripts *all);
/* `empty` gives the settings and the error. The model and the input must outlast the result. */
spark_status node_scripts_make(struct node_scripts *all, const struct model *model,
                               const struct plan_input *input, struct script empty);
/* Appends a node's functions and wanted state. */
spark_status node_scripts_describe(const struct node_scripts *all, const struct node *node,
                                   struct script *script);
/* Appends a short text that changes whenever that does. */
spark_status node_scripts_summarise(const struct node_scripts *all, const struct node *node,
                                    struct script *script);
