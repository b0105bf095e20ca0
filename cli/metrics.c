#include "command.h"

const struct noun metrics_noun = {"metrics", "metrics", (const struct command[]){{0}}};
