#include "command.h"

const struct noun directory_noun = {
    "directory",
    "Check the connection to LDAP or Active Directory",
    COMMANDS({
        .verb = "test",
        .summary = "Connect, bind, and say what can be seen",
        .example = "directory test",
        .query = spark_directory_test,
    }),
};
