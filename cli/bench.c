#include "command.h"

const struct noun bench_noun = {"bench", "bench", (const struct command[]){{0}}};
