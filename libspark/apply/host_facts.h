/* What hosts say of themselves, for doctor, metrics and bench. */
#pragma once

#include "apply/host_task.h"

struct host_facts {
    const struct host *host;
    const struct server *server; /* one of these two is NULL */
    const struct node *node;
    char *failure;   /* why there is no answer, or NULL */
    json_t *by_name; /* for each name, an array of objects whose values are strings */
    strings accounts;
    int64_t skew_ms; /* how far its clock is at least ahead of this machine's, or behind */
    bool may_lag;    /* it may be behind by more than doctor.max_skew, or only have answered late */
};

/* Every server in the model's order, and then the nodes. */
struct lab_facts {
    struct host_facts *items;
    size_t count, capacity;
};

/* The statuses of commands in facts. */
enum {
    TIMED_OUT = 124,
    NOT_INSTALLED = 127,
};

enum wanted_facts {
    FACTS_FOR_CHECKS,
    FACTS_FOR_METRICS,
};

/* Asks every server, and these nodes (NULL for all that are in service), side by side. */
spark_status lab_facts_gather(spark_lab *lab, const struct model *model, const integers *node_ids,
                              enum wanted_facts wanted, struct lab_facts *list);
void lab_facts_free(struct lab_facts *list);
/* The users whose uid a host is asked for: a sample, as positions in model.users. */
spark_status sample_users(spark_lab *lab, const struct bitset *users, integers *sample);

/* Replaces the facts with a task's, which are lines of "NAME KEY=VALUE... text=ANYTHING". */
spark_status host_facts_read(struct host_facts *facts, const struct host_task *task,
                             struct error *error);
void host_facts_free(struct host_facts *facts);
#define EACH_FACT(fact, facts, name) EACH_JSON (fact, json_object_get((facts)->by_name, (name)))
/* The first fact of a name, or NULL. */
const json_t *fact_named(const struct host_facts *facts, const char *name);
/* The first one with this value under the key, or NULL. */
const json_t *fact_where(const struct host_facts *facts, const char *name, const char *key,
                         const char *value);
/* -1 for a value that is missing, or no number. */
double fact_number(const json_t *fact, const char *key);

/* Asks now, from this machine. A firewall may keep it from a server that the nodes can use. */
bool nfs_answers(const struct server *server, struct error *error);
bool nfs_answers_a_node(const struct lab_facts *list, const struct host_facts *server);
