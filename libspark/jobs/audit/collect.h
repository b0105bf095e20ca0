/* The parts of `audit collect`. */
#pragma once

#include "jobs/audit/page.h"
#include "store/events.h"
#include "store/events.sql.h"
#include "store/model.h"

/* What names meant in the past, each list sorted by key. An end of 0 is none. */
struct past_names {
    struct span_rows by_uid;     /* name: the login */
    struct span_rows by_login;   /* number: the uid */
    struct span_rows by_address; /* name: the node */
    struct span_rows by_label;   /* name: the folder that Ganesha shows under that path */
    struct span_rows by_folder;  /* name: the export; number: its server's id */
};

spark_status past_names_load(spark_lab *lab, struct past_names *names);
void past_names_free(struct past_names *names);
/* One with no name when the key, which may be NULL, meant nothing then. */
const struct span_row *span_at(const struct span_rows *list, const char *key, int64_t time);
/* The export of this server that held the path then, or NULL. */
const char *export_at(const struct span_rows *by_folder, int64_t server_id, const char *path,
                      int64_t time);

/* How far the collection has got with one host. */
struct host_progress {
    const struct host *host;
    int64_t events, gaps;
    size_t bytes; /* that it has been asked for */
    bool has_more;
    const char *failure; /* of its last run */
    struct buffer error; /* why a log could not be read to the present */
};

/*
 * Writes the events of a page that was fetched, and the cursors after them, in a transaction that
 * the caller commits. The page is cut up in place. A log that is missing from it gets `problem`.
 */
spark_status page_store(spark_lab *lab, const struct past_names *names, struct page *page,
                        const char *problem, struct host_progress *progress);
/* Removes the events that are past retention and under no hold. */
spark_status prune_events(spark_lab *lab);
