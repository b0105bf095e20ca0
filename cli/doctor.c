#include "command.h"

const struct noun doctor_noun = {"doctor", "doctor", (const struct command[]){{0}}};
