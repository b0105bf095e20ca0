/* A host's own accounts and groups, and who of them is as good as root. */
#pragma once

#include "plan/findings.h"
#include "steps/plan.h"

/* The groups whose members are root, or can make themselves so. */
#define ROOT_GROUPS "sudo|admin|wheel|docker|lxd|incus-admin|libvirt|disk"
#define SUDOERS_AS_LDIF                                                                            \
    WORDS("cvtsudoers", "-b", "dc=sudoers", "-s", "defaults", "-f", "ldif", "/etc/sudoers")

/*
 * Adds them to the findings, in a group of its own. With `asks_sudoers`, as on a node, the site's
 * sudoers rules count too. False, with none added, while a fact has yet to come or if one is not to
 * be had: half an answer would pass for rights that were taken away.
 */
bool observe_accounts(struct plan *plan, bool asks_sudoers, struct findings *findings);

/* For the activation of a file in /etc/sudoers.d. */
void vet_sudoers(struct plan *plan, const char *staged, const void *data);

/* Whom the output of SUDOERS_AS_LDIF allows any command as root: LOGIN, #UID, %GROUP and so on. */
struct pieces allowed_all_by(struct plan *plan, const char *ldif);
