/* The lab, written for the tools around it. Each format appends to the listing's text. */
#pragma once

#include "steps/wanted.h"
#include "store/health.sql.h"
#include "store/lab.h"
#include "store/model.h"

/* A server or a node. Names and addresses have been checked, so they need no quoting. */
struct listed_host {
    const struct host *host;
    const struct node *node; /* NULL for a server */
    struct buffer name;      /* unique, though a server and a node can have one name */
    const char *address;     /* for the server that is this machine, its host name */
    const char *account;     /* the management account, or "" */
    int port;
    struct buffer mac;
};

struct listing {
    spark_lab *lab;
    struct model model;
    VECTOR(struct listed_host) hosts; /* the servers first */
    int64_t exporter_port;
    char own_name[256];
    struct buffer text;
};

/* A pool's record outlives its last node and group. */
bool pool_is_in_use(const struct model *model, const struct pool *pool);
/*
 * A distinct name for each pool, in the model's order. Characters of `refused` become '_', and a
 * name that is one of `reserved` ("a|b") or starts with one of `refused_first` gets "pool_" first.
 */
spark_status name_pools(struct listing *listing, const char *refused, const char *refused_first,
                        const char *reserved, strings *names);

typedef spark_status format_fn(struct listing *listing);
format_fn write_ansible, write_ssh_config, write_known_hosts, write_dnsmasq, write_prometheus,
    write_slurm, write_kubernetes;
