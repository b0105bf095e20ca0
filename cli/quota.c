#include "command.h"

const struct noun quota_noun = {"quota", "quota", (const struct command[]){{0}}};
