/* One run of the benchmark. It gives a report, which the command stores and shows. */
#pragma once

#include "apply/host_facts.h"
#include "base/options.h"

#define SCRATCH_EXPORT "sparklab-bench"
#define MEBIBYTE ((int64_t)1 << 20)

struct bench_plan {
    strings tests, workloads;
    bool quick;
    bool names_tests; /* they were asked for, and so must run */
    int64_t seconds, jobs, depth;
    int64_t file_bytes; /* for each job */
    int64_t model_bytes, checkpoint_bytes;
    int64_t gpus, mtbf_hours; /* of one GPU */
    const char *hook, *raw_folder;
};

struct member {
    const struct node *node;
    const char *target;
    struct host_facts facts; /* from its last step */
    double line_rate;        /* bytes a second; 0 when unknown */
    double local_room;
    int64_t clock_offset; /* milliseconds that its clock is ahead */
    bool has_offset;
};

struct bench {
    spark_lab *lab;
    int lock; /* starts as -1 */
    struct model model;
    const struct server *server;
    VECTOR(struct member) members;
    struct bench_plan plan;
    int64_t lead_ms; /* how long it takes until every node has its script */
    int64_t started_at;
    json_t *report;
    json_t *results, *checks; /* these two belong to the report */
};

/* Measures, cleans up, and leaves the results in the report. */
spark_status bench_run(struct bench *bench, const char *hosts, const spark_option *options);
/* Holds the results to the thresholds and to the last run, which may be NULL, and sets `passed`. */
spark_status bench_judge(struct bench *bench, const json_t *last);
void bench_free(struct bench *bench);
/* Undoes what earlier runs have left. With `give_up`, it forgets what it cannot undo. */
spark_status bench_clean(struct bench *bench, bool give_up);

/* settings.c */
spark_status bench_read_plan(struct bench *bench, const spark_option *options);
bool bench_wants(const struct bench *bench, const char *test);
/* One for each job of the widest step; none when no test needs them. */
int64_t bench_data_files(const struct bench *bench);

/* steps.c: a step is a function of health/bench.sh, whose variables the caller sets in `script`. */
spark_status step_add(spark_lab *lab, host_tasks *list, const struct host *host,
                      struct script **script);
/* Runs the step side by side. Each task has its own outcome. */
spark_status step_try(spark_lab *lab, const char *step, host_tasks *list);
/* The same, and fails if any host does. It takes the members' facts and clocks on the way. */
spark_status step_run(struct bench *bench, const char *step, host_tasks *list);
/* Reads the tool's JSON from an answer, and keeps a copy as ID.HOST.json if that was asked for. */
spark_status step_result(const struct bench *bench, const struct host_task *task, const char *id,
                         json_t **result);

/* scratch.c */
spark_status scratch_create(struct bench *bench);
/* Takes the lock, and undoes what any run has left: an outage, tools, mounts, the export, files. */
spark_status scratch_remove(struct bench *bench);
/* Runs "HOOK down", having recorded that "HOOK up" is due. */
spark_status hook_take_down(struct bench *bench);
/* Runs "HOOK up" if it is due. */
spark_status hook_bring_up(spark_lab *lab);

/* fio.c */
struct load {
    const char *pattern; /* fio's rw */
    const char *block;
    int64_t depth;   /* 0 goes through the page cache, as programs do */
    int64_t seconds; /* 0 passes over the file once */
    bool on_model;   /* the one model file, in place of a data file for each job */
    bool is_local;
};

struct parts {
    struct part {
        const struct member *member;
        const struct load *load;
        int64_t first_job, jobs;
        json_t *answer; /* fio's */
    } * items;
    size_t count, capacity;
};

void parts_free(struct parts *list);
/* Spreads jobs over `count` members from `first` on. Each gets at least one. */
spark_status parts_spread(const struct bench *bench, struct parts *list, const struct load *load,
                          size_t first, size_t count, int64_t jobs);
/* Starts all parts at one moment, and waits for them. */
spark_status fio_run(struct bench *bench, const char *id, struct parts *list);
/* Runs the step fio, start_fio or finish_fio once. With an id, it takes fio's answers. */
spark_status fio_step(struct bench *bench, const char *step, const char *id, struct parts *list);

/* results.c */
struct heading {
    const char *test;
    const char *id; /* the same in every run */
    const char *name;
};

/* Adds a row for the parts that have this load. */
spark_status result_add_fio(struct bench *bench, const struct heading *heading,
                            const struct parts *list, const struct load *load);
/* Adds a row from an array of objects with node, bytes_per_second and line_percent. */
spark_status result_add_link(struct bench *bench, json_t *per_node);
json_t *result_find(const json_t *results, const char *id);
/* A number in a row; 0 for one that is missing. */
double result_number(const json_t *row, const char *key);
bool result_has(const json_t *row, const char *key);
/* Rounded to these decimals; null for what is no number. */
json_t *json_rounded(double number, int decimals);

/* tests.c and thresholds.c */
spark_status bench_run_tests(struct bench *bench);
spark_status check_add(struct bench *bench, const char *check, const char *status,
                       const strings *nodes, const char *format, ...) PRINTF(5);
