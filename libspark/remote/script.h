/* Builds the text of a host's script: templates, then variables and the wanted state. */
#pragma once

#include "base/settings.h"
#include "base/template.h"
#include "steps/wanted.h"

/* The first failure sticks, so a run of calls needs one script_check() at its end. */
struct script {
    const struct settings *settings;
    struct error *error;
    struct buffer text;
    spark_status status;
};

void script_free(struct script *script);
/* An empty script with the settings and the error of a lab. */
#define SCRIPT_FOR(owner) ((struct script){.settings = (owner)->settings, .error = &(owner)->error})
#define AUTO_SCRIPT(name, owner) CLEANUP(script_free) struct script name = SCRIPT_FOR(owner)
spark_status script_check(const struct script *script);
/* Makes a call unless the script has failed, and keeps its status. */
#define SCRIPT_TRY(script, call)                                                                   \
    ((script)->status = (script)->status == SPARK_OK ? (call) : (script)->status)
const char *script_setting(const struct script *script, const char *key);
/* The text of a buffer, whose failure becomes the script's. */
const char *script_text(struct script *script, const struct buffer *buffer);

/* Appends a part that was made separately. */
void script_add(struct script *script, const struct script *part);
/* Appends shell templates, named between spaces. */
void script_include(struct script *script, const char *names);
/* The functions that every script starts with. */
void script_include_common(struct script *script);
/* NULL sets the variable to the empty string. */
void script_set(struct script *script, const char *name, const char *value);
/* "yes" or empty. */
void script_set_flag(struct script *script, const char *name, bool value);
void script_set_number(struct script *script, const char *name, int64_t value);
void script_set_buffer(struct script *script, const char *name, const struct buffer *value);
/* For a variable that a quick check does without. */
void script_set_bulk(struct script *script, const char *name, const struct buffer *value);
/* The same with a template: filled in, or as a program when `values` is NULL. */
void script_set_template(struct script *script, const char *name, const char *template_name,
                         const struct template_value *values);

/* A file that sparklab owns. Those of one topic are replaced and activated together. */
struct host_file {
    const char *topic;
    const char *path;
    const char *mode;  /* NULL is 644. A plan shows no lines of a file with 600 or 640. */
    const char *group; /* NULL is root; the only other is "shadow" */
};

#define SCRIPT_FILE(topic, path) ((struct host_file){(topic), (path), NULL, NULL})

void script_want(struct script *script, struct host_file file, const struct buffer *content);
void script_want_template(struct script *script, struct host_file file, const char *template_name,
                          const struct template_value *values);
void script_want_absent(struct script *script, struct host_file file);
/* The same, but the site's own file may stay. A quick check leaves that to the whole script. */
void script_want_absent_or_foreign(struct script *script, struct host_file file);
/* These two want the file absent otherwise. */
void script_want_if(struct script *script, bool is_wanted, struct host_file file,
                    const struct buffer *content);
void script_want_template_if(struct script *script, bool is_wanted, struct host_file file,
                             const char *template_name, const struct template_value *values);
