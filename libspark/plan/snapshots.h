/* A server's snapshots: their programs, list and timers. templates/snapshots/ does the work. */
#pragma once

#include "plan/folders.h"

#define SNAPSHOT_FOLDER HOST_STATE "/snapshots"
#define SNAPSHOT_PROGRAM SNAPSHOT_FOLDER "/main.pl"

/* Whether the timer takes snapshots of exports of that kind, or of that home. */
bool kind_has_snapshots(const struct settings *settings, const char *kind);
bool home_has_snapshots(const struct settings *settings, const struct user *user);
/* The list that library.pl describes. While files change owner, it must name none. */
void snapshot_list(const struct settings *settings, const struct model *model,
                   const integers *held_projects, const struct server *server, bool names_owners,
                   struct buffer *list);
void want_snapshots(struct wanted *wanted, const struct model *model, const integers *held_projects,
                    const struct server *server);
/* After plan_server_folders(). */
void plan_snapshots(struct plan *plan, const struct wanted *wanted,
                    const struct wanted_folders *folders, const struct findings *findings);
/* For a server that leaves the lab. The snapshots themselves stay. */
void plan_no_snapshots(struct plan *plan, const struct wanted *wanted);
