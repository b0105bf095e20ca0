/* One run of the benchmark, as its parts share it. */
#pragma once

#include "apply/host_task.h"
#include "apply/survey.h"

#define SCRATCH_EXPORT "sparklab-bench"
#define MEBIBYTE ((int64_t)1 << 20)

struct bench_plan {
    strings tests;
    strings workloads;
    bool quick;
    bool names_tests; /* they were asked for, and so must run */
    int64_t seconds;
    int64_t jobs;
    int64_t depth;
    int64_t file_bytes; /* for each job */
    int64_t model_bytes;
    int64_t checkpoint_bytes;
    int64_t mtbf_hours; /* of one GPU */
    int64_t gpus;
    const char *hook;
    const char *raw_folder;
};

struct member {
    const struct node *node;
    const char *target;
    double line_rate; /* bytes a second; 0 when unknown */
    double local_room;
    int64_t clock_offset; /* milliseconds that its clock is ahead */
    bool has_offset;
};

struct bench {
    spark_lab *lab;
    const struct model *model;
    const struct server *server;
    VECTOR(struct member) members;
    struct bench_plan plan;
    int64_t lead_ms; /* how long it takes until every node has its script */
    json_t *report;
    json_t *results; /* these two belong to the report */
    json_t *verdicts;
};

/* bench_plan.c */
MUST_USE spark_status bench_read_plan(struct bench *bench, const spark_option *options);
bool bench_wants(const struct bench *bench, const char *test);
/* One for each job of the widest step; none when no test needs them. */
int64_t bench_data_files(const struct bench *bench);

/* bench_steps.c: a step is a function of health/bench.sh. */

/* Adds a host. The caller sets the step's variables in `script`. */
MUST_USE spark_status step_add(spark_lab *lab, host_tasks *list, const struct host *host,
                               struct script **script);
/* Runs the step side by side. Each task has its own outcome. */
MUST_USE spark_status step_try(spark_lab *lab, const char *step, host_tasks *list);
/* The same, and fails if any host does. It learns of the members' clocks on the way. */
MUST_USE spark_status step_run(struct bench *bench, const char *step, host_tasks *list);
/* Reads the tool's JSON from an answer, and keeps a copy as ID.HOST.json if that was asked for. */
MUST_USE spark_status step_result(const struct bench *bench, const struct host_task *task,
                                  const char *id, json_t **result);
/* A number from the first fact of this name, or -1. */
double step_number(const struct host_task *task, const char *name, const char *key);

/* bench_scratch.c */
MUST_USE spark_status scratch_create(struct bench *bench);
/* Undoes what any run has left: the hook's outage, tools, mounts, the export and its files. */
MUST_USE spark_status scratch_remove(spark_lab *lab);
/* Fails if scratch_remove() had to leave a node or the path, unless told to forget them. */
MUST_USE spark_status scratch_settle(spark_lab *lab, bool give_up);
/* Runs "HOOK down", having recorded that "HOOK up" is owed. */
MUST_USE spark_status hook_take_down(struct bench *bench);
/* Runs "HOOK up" if it is owed. */
MUST_USE spark_status hook_bring_up(spark_lab *lab);

/* bench_fio.c */

struct load {
    const char *pattern; /* fio's rw */
    const char *block;
    int64_t depth;   /* 0 goes through the page cache, as programs do */
    int64_t seconds; /* 0 passes over the file once */
    bool on_model;   /* the one model file, in place of a data file for each job */
    bool is_local;
};

struct part {
    const struct member *member;
    const struct load *load;
    int64_t first_job;
    int64_t jobs;
    json_t *answer; /* fio's */
};

typedef VECTOR(struct part) parts;
void parts_free(parts *list);
#define AUTO_PARTS(name) CLEANUP(parts_free) parts name = {0}

/* Spreads jobs over `count` members from `first` on. Each gets at least one. */
MUST_USE spark_status parts_spread(const struct bench *bench, parts *list, const struct load *load,
                                   size_t first, size_t count, int64_t jobs);
/* Starts all parts at one moment, and waits for them. */
MUST_USE spark_status fio_run(struct bench *bench, const char *id, parts *list);
/* These two leave the caller free while the parts run. */
MUST_USE spark_status fio_start(struct bench *bench, const parts *list);
MUST_USE spark_status fio_finish(struct bench *bench, const char *id, parts *list);

/* bench_results.c */

struct heading {
    const char *test;
    const char *id; /* the same in every run */
    const char *name;
};

/* Adds a row for the parts that have this load. */
MUST_USE spark_status result_add_fio(struct bench *bench, const struct heading *heading,
                                     const parts *list, const struct load *load);
/* Adds a row from an array of objects with node, bytes_per_second and line_percent. */
MUST_USE spark_status result_add_link(struct bench *bench, json_t *per_node);
json_t *result_find(const json_t *results, const char *id);
/* A number in a row; 0 for one that is missing. */
double result_number(const json_t *row, const char *key);
/* Rounded to these decimals; null for what is no number. */
json_t *json_rounded(double number, int decimals);
/* null when the line rate is unknown. */
json_t *json_line_percent(double bytes_per_second, double line_rate);

/* bench_tests.c */
MUST_USE spark_status bench_run_tests(struct bench *bench);

/* bench_verdicts.c */
MUST_USE spark_status verdict_add(struct bench *bench, const char *check, const char *status,
                                  const strings *nodes, const char *format, ...) PRINTF(5);
/* Adds the checkpoint's costs, the verdicts and `passed` to the report. */
MUST_USE spark_status bench_judge(struct bench *bench);

/* bench_history.c */
/* Sets each result beside that of the last run with the same setup. */
MUST_USE spark_status history_compare(struct bench *bench);
/* Stores the report, and gives it its id. */
MUST_USE spark_status history_keep(struct bench *bench, int64_t started_at);
/* Adds the reference, writes the sheet if the options ask, and gives the report and its outcome. */
MUST_USE spark_status bench_deliver(spark_lab *lab, json_t *report, const spark_option *options,
                                    char **json);

/* bench_sheet.c */
MUST_USE spark_status bench_check_sheet_path(spark_lab *lab, const char *path);
MUST_USE spark_status bench_write_sheet(spark_lab *lab, const json_t *report, const char *path);
