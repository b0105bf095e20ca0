#include "suggest.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    LONGEST = 31
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Letters added, dropped, changed or swapped. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t cost[LONGEST + 1][LONGEST + 1] = {{0}};
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);

    if (a_length > LONGEST || b_length > LONGEST)
        return SIZE_MAX;
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            cost[i][j] = i + j;
            if (i && j)
                cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                                   cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

/* What other tools call the same thing. */
static bool is_synonym(const char *typed, const char *candidate)
{
    static const char *const pairs[][2] = {
        {"delete", "remove"},
        {"del", "remove"},
        {"rm", "remove"},
        {"create", "add"},
        {"new", "add"},
        {"ls", "list"},
        {"info", "show"},
        {"get", "show"},
        {"modify", "set"},
        {"edit", "set"},
        {"password", "passwd"},
        {"exec", "run"},
        {"disable", "suspend"},
        {"enable", "resume"},
        {"unsuspend", "resume"},
        {"unassign", "release"},
        {"unquarantine", "resume"},
        {"reinstall", "reimage"},
        {"ip", "address"},
        {"key", "ssh-key"},
        {"ta", "staff"},
        {"expires", "until"},
    };

    for (size_t i = 0; i < sizeof(pairs) / sizeof(pairs[0]); i++)
        if (strcmp(typed, pairs[i][0]) == 0 && strcmp(candidate, pairs[i][1]) == 0)
            return true;
    return false;
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    const char *typed = suggestion->typed;
    size_t distance = is_synonym(typed, candidate) ? 0 : edit_distance(typed, candidate);
    size_t length = strlen(typed);
    /* Any looser, and --ro would be taken for --rw, or rename for resume. */
    bool is_close = distance <= (length > 6 ? 2 : length > 2 ? 1 : 0);

    if (strncmp(typed, "un", 2) == 0 && strcmp(typed + 2, candidate) == 0)
        return;
    if (!is_close && length >= 3 && strncmp(candidate, typed, length) == 0) {
        is_close = true;
        distance = 2;
    }
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
