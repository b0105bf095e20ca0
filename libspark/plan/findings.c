#include "plan/findings.h"

static void found_accounts_free(found_accounts *list)
{
    EACH (account, list)
        free(account->name);
    free(list->items);
}

void findings_free(struct findings *findings)
{
    found_accounts_free(&findings->accounts);
    found_accounts_free(&findings->groups);
    strings_free(&findings->addresses);
    strings_free(&findings->ports);
    strings_free(&findings->wrong_folders);
    results_free(&findings->results);
    *findings = (struct findings){0};
}
