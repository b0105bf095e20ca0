/* Steps that run programs: any, systemd's and apt's. */
#pragma once

#include "steps/facts.h"

/* It fails unless the program exits with 0. No shell reads the words. 0 seconds is ssh.timeout. */
struct step *plan_run(struct plan *plan, const char *what, int64_t seconds,
                      const char *const *command);
/* The same with an input, which is never shown. */
struct step *plan_run_on(struct plan *plan, const char *what, int64_t seconds, const void *input,
                         size_t length, const char *const *command);
struct step *plan_systemctl(struct plan *plan, const char *what, const char *const *arguments);
/* Enables it too. Where nothing manages services, there is a note instead. */
void plan_restart(struct plan *plan, const char *unit);
/*
 * Installs those that are missing, in the present group, after which the host is observed anew.
 * False if one stays missing: a host that was enrolled with --no-install only gets a note. Asking
 * dpkg is slow, so a planner that runs often first looks for a file of theirs.
 */
bool plan_packages(struct plan *plan, const char *const *packages);

/*
 * fact_run() for a slow program whose answer follows from `basis`, a text of other facts. An answer
 * with status 0 is kept on the host under the name, and serves while the basis stays the same.
 */
struct output fact_run_once(struct plan *plan, const char *name, const char *basis, int64_t seconds,
                            const char *const *command);

/* A Perl program that stays running. It takes its folder, and holds the lock on "running" there. */
struct resident {
    const char *name, *unit, *program, *folder;
};

bool fact_is_running(struct plan *plan, const struct resident *resident);
/* With systemd, it is enabled and restarted. `otherwise` says what follows if it does not start. */
void plan_start(struct plan *plan, const struct resident *resident, const char *otherwise);
void plan_await_end(struct plan *plan, const struct resident *resident);
