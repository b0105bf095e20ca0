#include "command.h"

const struct noun term_noun = {"term", "term", (const struct command[]){{0}}};
