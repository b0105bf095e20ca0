/* A node's mounts of homes and exports. No mount is touched to find them. */
#pragma once

#include "steps/facts.h"

/* lab.prefix as the kernel names it. */
const char *fact_real_prefix(struct plan *plan, const char *prefix);
/* The NFS mounts at PREFIX/home/NAME and PREFIX/share/NAME. */
struct mounts fact_lab_mounts(struct plan *plan, const char *prefix);
/*
 * A lazy unmount always takes them away, and any other only those that are idle. It fails only if
 * one stays mounted. The problem is then `before`, the cause and `after`.
 */
void plan_unmount(struct plan *plan, struct mounts mounts, bool is_lazy, const char *before,
                  const char *after);
/* Lazily. Look again after ending processes, which may have mounted more. */
void plan_unmount_all(struct plan *plan, const char *prefix);
bool is_mounted(struct mounts mounts, const char *point);
