/*
 * The short script that is enough for a node which is in order; see templates/node/quick-check.sh.
 * It is gathered from the same templates and wishes as the whole script.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Code that only some nodes need. Each byte costs the shell time. */
enum quick_check_section {
    QUICK_CHECK_ALWAYS,
    QUICK_CHECK_KERBEROS,
    QUICK_CHECK_SSSD,
    QUICK_CHECK_NETWORK,
    QUICK_CHECK_SECTIONS,
};

struct quick_check {
    struct buffer code[QUICK_CHECK_SECTIONS];
    bool needs[QUICK_CHECK_SECTIONS];
    struct buffer left_out; /* the names of the other functions */
    struct buffer stand_ins;
    struct buffer variables;
    struct buffer listed_names, listing; /* a name that is not in the listing must not exist */
    struct buffer digested_names, digests;
    bool is_ruled_out; /* a site's own template may check what the quick check knows nothing of */
};

void quick_check_free(struct quick_check *check);
void quick_check_add(struct quick_check *check, const struct quick_check *part);
/* Takes what stands above the template's line "A node that is in order needs nothing below". */
void quick_check_take_code(struct quick_check *check, enum quick_check_section section,
                           const char *template);
/* Once all code is taken, with the text of node/quick-check.sh. */
void quick_check_close_code(struct quick_check *check, const char *template);

/* A name may be relative to the scratch folder. */
void quick_check_expect(struct quick_check *check, const char *name, mode_t mode, int64_t uid,
                        int64_t gid);

/* The host prints this for the whole script, which must then follow. */
#define QUICK_CHECK_CUE "sparklab:more \n"
spark_status quick_check_render(const struct quick_check *check, size_t script_size,
                                struct buffer *out, struct error *error);
