/* Sets of small numbers. Sets that meet in one call were made with the same size. */
#pragma once

#include "base/error.h"

struct bitset {
    uint64_t *words;
    size_t word_count;
};

spark_status bitset_init(struct bitset *set, size_t size, struct error *error);
void bitset_free(struct bitset *set);
void bitset_add(struct bitset *set, size_t member);
void bitset_remove(struct bitset *set, size_t member);
bool bitset_has(const struct bitset *set, size_t member);
void bitset_add_all(struct bitset *set, const struct bitset *other);
void bitset_keep_common(struct bitset *set, const struct bitset *other);
size_t bitset_count_common(const struct bitset *a, const struct bitset *b);
/* The lowest member of both from `start` on, or SIZE_MAX. */
size_t bitset_next_common(const struct bitset *a, const struct bitset *b, size_t start);

#define EACH_COMMON(member, a, b)                                                                  \
    for (size_t member = bitset_next_common((a), (b), 0); (member) != SIZE_MAX;                    \
         (member) = bitset_next_common((a), (b), (member) + 1))
#define EACH_MEMBER(member, set) EACH_COMMON (member, (set), (set))
