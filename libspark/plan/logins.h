/*
 * Whether the site's own settings of sshd and PAM let the lab's users in. Nobody is logged in to
 * find out, so a rule that cannot be read from files counts as letting them in.
 */
#pragma once

#include "plan/sshd.h"

/* Each text names a file and a setting. */
struct login_obstacles {
    const char *failure;    /* why the node is of no use to anyone, or NULL */
    struct pieces warnings; /* whom it keeps out, and why */
};

/* The user to ask sshd about, by this text of the lab's group file. NULL if there is none. */
const char *fact_sample_user(struct plan *plan, const char *groups);
/* `settings` is what sshd_settings_command() has printed for that user. */
struct login_obstacles fact_login_obstacles(struct plan *plan, const struct sshd_config *config,
                                            const char *settings, const char *sample);
/* The text for sshd that adds those who match to the site's lists of who may log in, or NULL. */
const char *sshd_allowing(struct plan *plan, const struct sshd_config *config, const char *match,
                          const char *group);
