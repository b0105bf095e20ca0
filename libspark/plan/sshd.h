/* sshd's settings. `sshd -T` tells what holds for an account, and the files tell where it is set.
 */
#pragma once

#include "steps/probe.h"

#define SSHD_CONFIG "/etc/ssh/sshd_config"
#define SSHD_FOLDER SSHD_CONFIG ".d"
/* sparklab's files in that folder. */
#define OWN_SSHD_FILES "sparklab*.conf"

struct sshd_line {
    const char *file, *keyword, *value;
    bool is_in_match;
};

/* The site's lines in the order in which sshd reads them, without sparklab's. */
struct sshd_config {
    PLAN_LIST(struct sshd_line) lines;
    bool includes_folder;
};

struct sshd_config fact_sshd_config(struct plan *plan);
/* A file from before OpenSSH 8.2, or a site's own, includes nothing. Gives whether it changes. */
bool plan_sshd_include(struct plan *plan, const struct sshd_config *config);
bool sshd_line_sets(const struct sshd_line *line, const char *keyword);

/* The command that prints the settings for an account, or with NULL those outside all Match. */
const char *const *sshd_settings_command(struct plan *plan, const char *account);
/* The words of a keyword in what it has printed. */
struct pieces sshd_values(struct plan *plan, const char *settings, const char *keyword);
bool sshd_has(struct plan *plan, const char *settings, const char *keyword, const char *value);
/* Whether AuthenticationMethods lets one of these, as "first|second", suffice by itself. */
bool sshd_takes_alone(struct plan *plan, const char *settings, const char *methods);
/* For a message, as "UsePAM no in /etc/ssh/sshd_config". */
const char *sshd_setting(struct plan *plan, const struct sshd_config *config, const char *settings,
                         const char *keyword);
