#include "remote/arena.h"

#include <malloc.h>

/* Well above what one read from the socket can unpack to. */
enum {
    BLOCK_LIMIT = 16384,
    SIZE_LIMIT = 16 * 1024 * 1024,
};

void *arena_allocate(struct arena *arena, size_t size)
{
    if (arena->blocks.count >= BLOCK_LIMIT || size > SIZE_LIMIT || arena->size > SIZE_LIMIT)
        return NULL;

    void *block = malloc(size);
    void **slot = block ? vector_push(&arena->blocks) : NULL;
    if (!slot) {
        free(block);
        return NULL;
    }
    *slot = block;
    arena->size += malloc_usable_size(block);
    return block;
}

void *arena_resize(struct arena *arena, void *block, size_t size)
{
    void *moved = arena_allocate(arena, size);

    if (moved && block) {
        size_t old_size = malloc_usable_size(block);
        memcpy(moved, block, old_size < size ? old_size : size);
        arena_release(arena, block);
    }
    return moved;
}

void arena_release(struct arena *arena, void *block)
{
    if (!block)
        return;

    size_t size = malloc_usable_size(block);
    for (size_t i = arena->blocks.count; i-- > 0;) {
        if (arena->blocks.items[i] == block) {
            arena->blocks.items[i] = arena->blocks.items[--arena->blocks.count];
            arena->size -= size;
            break;
        }
    }
    explicit_bzero(block, size);
    free(block);
}

void arena_free(struct arena *arena)
{
    while (arena->blocks.count)
        arena_release(arena, arena->blocks.items[arena->blocks.count - 1]);
    free(arena->blocks.items);
    *arena = (struct arena){0};
}
