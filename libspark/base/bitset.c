#include "base/bitset.h"

spark_status bitset_init(struct bitset *set, size_t size, struct error *error)
{
    set->word_count = size / 64 + 1;
    set->words = calloc(set->word_count, sizeof(uint64_t));
    return set->words ? SPARK_OK : fail_memory(error);
}

void bitset_free(struct bitset *set)
{
    free(set->words);
    *set = (struct bitset){0};
}

void bitset_add(struct bitset *set, size_t member)
{
    set->words[member / 64] |= (uint64_t)1 << member % 64;
}

void bitset_remove(struct bitset *set, size_t member)
{
    set->words[member / 64] &= ~((uint64_t)1 << member % 64);
}

bool bitset_has(const struct bitset *set, size_t member)
{
    return set->words[member / 64] >> member % 64 & 1;
}

void bitset_add_all(struct bitset *set, const struct bitset *other)
{
    for (size_t i = 0; i < set->word_count; i++)
        set->words[i] |= other->words[i];
}

void bitset_keep_common(struct bitset *set, const struct bitset *other)
{
    for (size_t i = 0; i < set->word_count; i++)
        set->words[i] &= other->words[i];
}

size_t bitset_count_common(const struct bitset *a, const struct bitset *b)
{
    size_t count = 0;

    for (size_t i = 0; i < a->word_count; i++)
        if (a->words[i] & b->words[i])
            count += (size_t)__builtin_popcountll(a->words[i] & b->words[i]);
    return count;
}

size_t bitset_next_common(const struct bitset *a, const struct bitset *b, size_t start)
{
    uint64_t mask = UINT64_MAX << start % 64;

    for (size_t i = start / 64; i < a->word_count; i++, mask = UINT64_MAX) {
        uint64_t word = a->words[i] & b->words[i] & mask;
        if (word)
            return i * 64 + (size_t)__builtin_ctzll(word);
    }
    return SIZE_MAX;
}
