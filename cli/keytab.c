#include "command.h"

const struct noun keytab_noun = {"keytab", "keytab", (const struct command[]){{0}}};
