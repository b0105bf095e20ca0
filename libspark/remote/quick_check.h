/*
 * The short script that is enough for a node which is in order; see templates/node/glance.sh. It is
 * gathered from the same templates and wishes as the whole script.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Code that only some nodes need. Each byte costs the shell time. */
enum quick_check_section {
    GLANCE_ALWAYS,
    GLANCE_KERBEROS,
    GLANCE_SSSD,
    GLANCE_NETWORK,
    GLANCE_SECTIONS,
};

struct glance {
    struct buffer code[GLANCE_SECTIONS];
    bool needs[GLANCE_SECTIONS];
    struct buffer left_out; /* the names of the other functions */
    struct buffer stand_ins;
    struct buffer variables;
    struct buffer listed_names, listing;
    struct buffer digested_names, digests;
    bool is_ruled_out; /* a site's own template may check what the glance knows nothing of */
};

void quick_check_free(struct glance *glance);
void quick_check_add(struct glance *glance, const struct glance *part);
/* Takes what stands above the template's line "A node that is in order needs nothing below". */
void quick_check_take_code(struct glance *glance, enum quick_check_section section,
                           const char *template);
/* Once all code is taken, with the text of node/glance.sh. */
void quick_check_close_code(struct glance *glance, const char *template);

/* A name may be relative to the scratch folder. */
void quick_check_expect(struct glance *glance, const char *name, mode_t mode, int64_t uid,
                        int64_t gid);
void quick_check_expect_digest(struct glance *glance, const char *path, const char *digest);
void quick_check_expect_nothing(struct glance *glance, const char *path);

/* The host prints this for the whole script, which must then follow. */
#define QUICK_CHECK_CUE "sparklab:more \n"
MUST_USE spark_status quick_check_render(const struct glance *glance, size_t script_size,
                                         struct buffer *out, struct error *error);
