/* Each parser, with what must hold for any input. libFuzzer and a seeded unit test drive them. */
#pragma once

#include "base/buffer.h"

struct fuzz_target {
    const char *name; /* also the folder of tests/data that holds its seeds */
    /* Aborts when a property is broken. Tells whether the input was accepted. */
    bool (*run)(const struct buffer *input);
};

/* Ended by an entry without a name. */
extern const struct fuzz_target fuzz_targets[];
