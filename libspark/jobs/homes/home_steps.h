/* What the planners of work on homes share. A function that gives false has refused, or waits. */
#pragma once

#include "backend/fs/filesystem.h"
#include "steps/programs.h"
#include "store/model.h"

enum {
    /* A home may take any time. Work that is stuck ends the wait by its silence. */
    HOME_SECONDS = 365 * 24 * 60 * 60
};

struct home_place {
    const char *homes; /* without links */
    const char *home;
    const char *work;  /* a folder beside it that only root can enter */
    struct file entry; /* of the home */
    const struct filesystem *filesystem;
};

/* Whether all facts so far have come, and nothing is refused. */
#define has_facts(plan) (!plan_is_waiting(plan) && plan_is_sound(plan))

/* Where a filesystem is away, finding no files must not pass for success. */
bool check_filesystems(struct plan *plan, const struct server *server);
/* With that check. `job` is part of the name of the folder for the work. */
bool find_home(struct plan *plan, const struct server *server, const struct user *user,
               const char *job, struct home_place *place);
const char *in_work(struct plan *plan, const struct home_place *place, const char *name);
/* A locked home is root's, and its group tells whose it is. */
bool is_locked(struct file entry, int64_t uid);
/* But for the home's own volume. */
bool check_no_mounts(struct plan *plan, const struct home_place *place);
/* NULL if nothing in it has changed since the mark was written. Else what has, or why it is
 * unknown. */
const char *change_since(struct plan *plan, const char *tree, const char *mark);
/* Whether Perl can read extended attributes there. */
bool has_whole_perl(struct plan *plan);

/* If one fails, the problem is "cannot VERB PATH". */
struct step *plan_slow(struct plan *plan, const char *verb, const char *path,
                       const char *const *command);
/* For root alone, and with the present time. */
void plan_write(struct plan *plan, const char *path, const char *text);
void plan_move(struct plan *plan, const char *from, const char *to);
void plan_remove_tree(struct plan *plan, const char *tree);

/* These three are for a whole home, which may be a volume. The first takes an empty folder. */
void plan_become_home(struct plan *plan, const struct home_place *place, const char *path,
                      int64_t uid);
void plan_move_home(struct plan *plan, const struct home_place *place, const char *from,
                    const char *to);
void plan_remove_work(struct plan *plan, const struct home_place *place);
