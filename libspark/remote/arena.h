/*
 * The memory of one libssh2 session. libssh2 loses blocks when it is interrupted or renews its
 * keys, frees passwords without wiping them, and queues whatever a host sends unasked.
 */
#pragma once

#include "base/vector.h"

struct arena {
    VECTOR(void *) blocks;
    size_t size;
};

/* NULL past the limit, too. */
void *arena_allocate(struct arena *arena, size_t size);
void *arena_resize(struct arena *arena, void *block, size_t size);
/* Wipes and frees. These two also take a block from plain malloc(). */
void arena_release(struct arena *arena, void *block);
void arena_free(struct arena *arena);
