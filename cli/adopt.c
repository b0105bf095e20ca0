#include "command.h"

const struct noun adopt_noun = {"adopt", "adopt", (const struct command[]){{0}}};
