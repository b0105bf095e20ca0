/* Hosts' computer accounts in Active Directory: the one thing that sparklab writes there. */
#pragma once

#include "directory/directory.h"

struct domain;

/* Binds as kerberos.admin_principal, to kerberos.admin_server or else the directory's servers. */
spark_status domain_open(const struct settings *settings, struct domain **domain,
                         struct error *error);
/* Takes the variable's address, to serve as a cleanup function. */
void domain_close(struct domain **domain);
/* The controller that was reached. A join must use it, since the others hear of changes later. */
const char *domain_controller(const struct domain *domain);

spark_status domain_has_computer(struct domain *domain, const char *fqdn, bool *exists,
                                 struct error *error);
/* Creates or resets the account, and appends the password that it has until the host joins. */
spark_status domain_prepare_computer(struct domain *domain, const char *fqdn,
                                     struct buffer *password, struct error *error);
/* An account that is already gone is no error. */
spark_status domain_delete_computer(struct domain *domain, const char *fqdn, struct error *error);
