/* Runs the fuzzing targets on their seeds, each changed in a fixed series of ways. */
#include "import_support.h"

#include <glob.h>

#include "../fuzz/targets.h"
#include "base/file.h"

enum {
    MUTATIONS = 300
};

static struct error error;

static size_t below(uint64_t *state, size_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}

/* Replaces a few bytes with a character that parsers care about, or with another piece. */
static void mutate(const struct buffer *seed, uint64_t *state, struct buffer *out)
{
    static const char special[] = "\"',;\t\n\r #@<>&[]{}():=\\/-.09\033\xc3\xff";
    size_t start = below(state, seed->length);
    size_t end = start + below(state, 4);
    size_t from = below(state, seed->length);

    buffer_add_bytes(out, seed->data, start);
    if (below(state, 2))
        buffer_add_char(out, special[below(state, sizeof(special))]);
    else
        buffer_add_bytes(out, seed->data + from, below(state, seed->length - from) % 40);
    if (end < seed->length)
        buffer_add_bytes(out, seed->data + end, seed->length - end);
}

static void exercise(const struct fuzz_target *target)
{
    char pattern[PATH_MAX];
    uint64_t state = 1;
    size_t accepted = 0;
    glob_t seeds;

    assert_int_equal(glob(data_path(target->name, "*", pattern), 0, NULL, &seeds), 0);
    for (size_t n = 0; n < MUTATIONS; n++) {
        AUTO_BUFFER(seed);
        AUTO_BUFFER(input);
        assert_ok(file_read(seeds.gl_pathv[n % seeds.gl_pathc], 1 << 20, &seed, &error));
        mutate(&seed, &state, &input);
        accepted += target->run(&input);
    }
    globfree(&seeds);
    if (!accepted || accepted == MUTATIONS)
        fail_msg("%s: the inputs should be both accepted and refused", target->name);
}

TEST(properties_hold_for_changed_seeds)
{
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
        exercise(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(properties_hold_for_changed_seeds)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
