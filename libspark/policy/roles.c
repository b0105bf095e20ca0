#include "policy/roles.h"

bool role_may_run(spark_role role, unsigned who)
{
    return role_name(role) && (who & role);
}

bool role_may_commit(spark_role role)
{
    return role_may_run(role, SPARK_ADMIN | SPARK_OPERATOR);
}

bool role_may_name_files(spark_role role)
{
    return role == SPARK_ADMIN;
}

const char *role_name(spark_role role)
{
    switch (role) {
    case SPARK_ADMIN:
        return "administrator";
    case SPARK_OPERATOR:
        return "operator";
    case SPARK_AUDITOR:
        return "auditor";
    }
    return NULL;
}
