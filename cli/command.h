/* The command table. It drives parsing, dispatch and help; each noun's file fills in its part. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#include "spark.h"

struct option_spec {
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    const char *help;
};

enum column_type {
    COLUMN_TEXT,
    COLUMN_NUMBER, /* to the right */
    COLUMN_SIZE,
    COLUMN_HOSTS, /* an array, folded */
};

struct column {
    const char *field;
    const char *title;
    enum column_type type;
};

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
};

/* One run of a command. Both option lists are ended by an entry without a name. */
struct call {
    spark_lab *lab;
    const struct command *command;
    const char *const *operands; /* ended by NULL */
    size_t operand_count;
    spark_option *options;        /* the command's own, for the library */
    spark_option *change_options; /* for spark_begin() */
    enum format format;
    bool verbose;
};

struct command {
    const char *verb;     /* NULL for a noun that is a command by itself */
    const char *operands; /* as in "NAME LOGIN..." or "[HOSTS]"; it also says how many there are */
    const char *summary;
    const char *details; /* optional paragraphs for its help */
    const char *example;
    const struct option_spec *options;
    const struct option_spec *more_options;

    /* Exactly one of these. A change is committed and reported after its function. */
    spark_status (*change)(spark_lab *, const spark_option *);
    spark_status (*change_one)(spark_lab *, const char *, const spark_option *);
    spark_status (*change_two)(spark_lab *, const char *, const char *, const spark_option *);
    spark_status (*change_many)(spark_lab *, const char *const *, const spark_option *);
    spark_status (*change_one_many)(spark_lab *, const char *, const char *const *,
                                    const spark_option *);
    spark_status (*change_call)(struct call *);
    spark_status (*query)(spark_lab *, const spark_option *, char **);
    spark_status (*query_one)(spark_lab *, const char *, const spark_option *, char **);
    spark_status (*query_call)(struct call *, char **);
    /* The answer of these two is in another tool's format, and is printed as it is. */
    spark_status (*query_text)(spark_lab *, const spark_option *, char **);
    spark_status (*query_text_one)(spark_lab *, const char *, const spark_option *, char **);

    /* How a query's answer is shown: as a table, by a function, or else field by field. */
    const struct column *columns;
    void (*print)(const struct call *, const json_t *answer);
    bool answers_no_quietly; /* exit status 3 is an answer, not an error to explain */
};

struct noun {
    const char *name;
    const char *summary;
    const struct command *commands; /* ended by an entry without a summary */
};

/* Ended by NULL. */
extern const struct noun *const nouns[];

extern const struct noun init_noun, config_noun, directory_noun, server_noun, node_noun, pool_noun,
    user_noun, group_noun, export_noun, sync_noun, plan_noun, apply_noun, status_noun, why_noun,
    audit_noun, quota_noun, term_noun, adopt_noun, keytab_noun, image_noun, doctor_noun, bench_noun,
    metrics_noun, inventory_noun, db_noun;

#define OPTIONS(...) ((const struct option_spec[]){__VA_ARGS__, {0}})
#define COLUMNS(...) ((const struct column[]){__VA_ARGS__, {0}})
#define COMMANDS(...) ((const struct command[]){__VA_ARGS__, {0}})

extern const struct option_spec global_options[], enroll_options[];

static inline bool is(const char *word, const char *wanted)
{
    return strcmp(word, wanted) == 0;
}

/* NULL for a word that is none. */
const struct noun *find_noun(const char *word);
const struct command *find_verb(const struct noun *noun, const char *word);
/* The command of a noun that is one by itself, or NULL. */
const struct command *sole_command(const struct noun *noun);
const char *noun_summary(const struct noun *noun);

bool command_is_change(const struct command *command);
bool command_gives_text(const struct command *command);
/* The options that the command line itself handles for this command. */
const struct option_spec *shared_options(const struct command *command);
/*
 * Counts through the options that a command accepts, and gives NULL past the last. Without a
 * command, there are only the global ones. `is_own`, which may be NULL, tells whether it is the
 * command's to handle.
 */
const struct option_spec *option_at(const struct command *command, size_t index, bool *is_own);
bool has_option(const spark_option *options, const char *name);
