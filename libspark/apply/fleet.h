/* Runs scripts on enrolled hosts, as root, with sparklab's own key. */
#pragma once

#include "remote/remote.h"
#include "store/lab.h"
#include "store/model.h"

struct fleet {
    spark_lab *lab;
    struct remote_pool *pool;
    struct buffer key_path;
    const char *key_files[2];
    struct remote_credentials credentials;
};

spark_status fleet_open(spark_lab *lab, struct fleet *fleet);
/* Abandons unfinished jobs without touching them. The fleet may be opened again. */
void fleet_close(struct fleet *fleet);
#define AUTO_FLEET(name) CLEANUP(fleet_close) struct fleet name = {0}

/* Sets the empty buffer to sparklab's line for authorized_keys. */
spark_status fleet_public_key(spark_lab *lab, struct buffer *key);

/* Sets where a job goes, and the limits that suit a script. */
void fleet_address_job(const struct fleet *fleet, const struct host *host, struct remote_job *job);
/* Appends the command that runs the job's input as a bash script, once all of it has arrived. */
void job_run_input(struct remote_job *job);
/* The same as root. With a password for sudo, that is put before the input. */
spark_status job_run_input_as_root(struct remote_job *job, const char *sudo_password,
                                   struct error *error);
