/* Checks of who a host is, and of whom it knows. */
#include <inttypes.h>

#include "apply/realm.h"
#include "base/hostlist.h"
#include "plan/identity.h"
#include "policy/access.h"
#include "report/doctor/doctor.h"
#include "store/health.sql.h"

void check_ssh(const struct check *check)
{
    const struct host_facts *facts = check->facts;

    if (!facts->host->enrolled)
        mark_warn(check, "enrol it with `sparklab node enroll` or `sparklab server enroll`",
                  "it is not enrolled");
    else if (facts->failure)
        mark_fail(check, "check its power, its management network, sshd and sudo", "%s",
                  facts->failure);
    else
        mark_ok(check, "it answers");
}

void check_applied(const struct check *check)
{
    const struct host *host = check->facts->host;

    if (host->applied_generation < host->wanted_generation)
        mark_warn(check, "run `sparklab apply`", "the latest changes are not applied to it");
    else
        mark_ok(check, "the latest changes are applied to it");
}

static int skew_sign(const struct doctor *doctor, const struct host_facts *facts)
{
    int64_t limit = doctor_setting(doctor, "doctor.max_skew") * 1000;

    return (facts->skew_ms > limit) - (facts->skew_ms < -limit);
}

/* When all hosts are off in one direction, this machine is the one that is wrong. */
static const struct host_facts *first_if_all_disagree(const struct doctor *doctor)
{
    const struct host_facts *first = NULL;
    size_t count = 0;

    EACH (facts, &doctor->hosts) {
        if (facts->failure || facts->may_lag)
            continue;
        first = first ? first : facts;
        if (!skew_sign(doctor, facts) || skew_sign(doctor, facts) != skew_sign(doctor, first))
            return NULL;
        count++;
    }
    return count > 1 ? first : NULL;
}

#define SET_CLOCK "have its clock follow NTP: `timedatectl set-ntp true`"

void check_own_clock(struct doctor *doctor)
{
    const struct check check = own_check(doctor, "clock");
    const struct host_facts *example = first_if_all_disagree(doctor);
    bool compared = false;

    EACH (facts, &doctor->hosts)
        compared |= !facts->failure && !facts->may_lag && !skew_sign(doctor, facts);
    if (example)
        mark_fail(&check, SET_CLOCK, "it is %s every host's, %s's by %lld s",
                  example->skew_ms > 0 ? "behind" : "ahead of", example->host->name,
                  llabs(example->skew_ms) / 1000);
    else if (compared)
        mark_ok(&check, "hosts agree with it");
    else
        mark_skip(&check, "too few hosts answered to compare it with");
}

void check_clock(const struct check *check)
{
    const struct host_facts *facts = check->facts;

    if (facts->may_lag)
        mark_skip(check, "it answered too slowly to tell");
    else if (!skew_sign(check->doctor, facts))
        mark_ok(check, "it is within %" PRId64 " s of this machine's",
                doctor_setting(check, "doctor.max_skew"));
    else if (first_if_all_disagree(check->doctor))
        mark_skip(check, "this machine's clock is wrong");
    else
        mark_fail(check, SET_CLOCK, "it is %lld s %s this machine's", llabs(facts->skew_ms) / 1000,
                  facts->skew_ms > 0 ? "ahead of" : "behind");
}

static void check_user(const struct check *check, const struct user *user, bool may_be_unknown)
{
    int64_t uid = user_uid_on(user, check->facts->host);
    const char *found = NULL;

    EACH (known, &check->facts->users)
        if (!found && streq(known->login, user->login))
            found = known->uid;
    if (!found && may_be_unknown)
        mark_skip(check, "it cannot look users up while the directory is down");
    else if (!found)
        mark_fail(check, "run `sparklab apply`; then check its nsswitch.conf and SSSD",
                  "it does not know %s", user->login);
    else if (reported_number(found) != uid)
        mark_fail(
            check,
            "remove the local account of that name, or give SSSD and sparklab the same id mapping",
            "%s has uid %s there, and %" PRId64 " in the records", user->login, found, uid);
}

void check_uids(const struct check *check)
{
    const struct host_facts *facts = check->facts;
    const struct model *model = check->model;
    const struct bitset *users = facts->node ? &facts->node->users->users : &model->active;
    bool directory_is_down = failed_check(check->doctor, NULL, "directory");
    AUTO_INTEGERS(sample);

    if (!doctor_try(check, sample_users(check->lab, users, &sample)))
        return;
    if (!sample.count) {
        mark_skip(check, "it has no users");
    } else if (facts->lookup_hangs && !directory_is_down) {
        mark_fail(check, "check SSSD there with `sssctl domain-status`", "looking users up hangs");
    } else {
        mark_ok(check, "%zu of its %zu users were looked up, and agree with the records",
                sample.count, bitset_count_common(users, users));
        EACH (position, &sample)
            check_user(check, &model->users.items[*position], directory_is_down);
    }
}

static bool needs_keytab(const struct doctor *doctor)
{
    return keytab_source(doctor->lab->settings) != KEYTABS_SITE ||
           asks_for_campus_tickets(&doctor->model, NULL);
}

void check_security(const struct check *check)
{
    const struct server *server = check->facts->server;

    if (!streq(server->security, "sys"))
        mark_ok(check, "it asks for tickets, with sec=%s", server->security);
    else if (server->security_is_chosen)
        mark_skip(check, "sec=sys was chosen for it");
    else
        mark_fail(
            check,
            "run `sparklab server set NAME --security krb5 --realm lab`, or accept that with `--security sys`",
            "with sec=sys, whoever takes a node's address can read every home");
}

void check_tickets(const struct check *check)
{
    const struct host_facts *facts = check->facts;
    AUTO(realm_fault, fault);

    realm_fault_find(&check->doctor->hosts, facts, &fault);
    if (fault.target && skip_if_explained(check, fault.target))
        return;
    if (!facts->is_in_realm)
        mark_skip(check, "it has no part in a realm of the lab's own");
    else if (fault.fix)
        mark_fail(check, fault.fix, "%s", buffer_text(&fault.cause));
    else
        mark_ok(check, "its keys are current, and its services run");
}

void check_keytab(const struct check *check)
{
    static const char fix[] =
        "check its way to the KDC, or give it new keys with `sparklab keytab rotate`";
    bool has_keytab = check->facts->has_keytab;
    int64_t status = check->facts->keytab_login.status;

    if (!*lab_setting(check->lab, "kerberos.realm"))
        mark_skip(check, "kerberos.realm is not set");
    else if (!has_keytab && needs_keytab(check->doctor))
        mark_fail(check, "run `sparklab apply`, or install the site's keytab",
                  "it should have /etc/krb5.keytab, and has none");
    else if (!has_keytab)
        mark_skip(check, "it has no keytab");
    else if (status == NOT_INSTALLED)
        mark_skip(check, "kinit, of krb5-user, is not installed");
    else if (status != 0 && failed_check(check->doctor, NULL, "kdc"))
        mark_skip(check, "the controller fails the check kdc");
    else if (status != 0 && failed_check(check->doctor, check->facts->host, "clock"))
        mark_skip(check, "it fails the check clock");
    else if (status != 0)
        mark_fail(check, fix, "it cannot log in with its keytab: %s",
                  status == TIMED_OUT ? "no KDC answers" : check->facts->keytab_login.text);
    else
        mark_ok(check, "it logs in with its keytab");
}

static bool is_one_machine(const struct host_facts *a, const struct host_facts *b)
{
    return a == b || (a->node && b->server && a->node->also_server == b->server) ||
           (b->node && a->server && b->node->also_server == a->server);
}

static bool have_one_in_common(const struct pieces *ours, const struct pieces *theirs)
{
    EACH (our, ours)
        EACH (their, theirs)
            if (**our && streq(*our, *their))
                return true;
    return false;
}

/* Appends the other hosts that have one of this host's names of a kind. */
static bool find_twins(const struct check *check, enum name_kind kind, struct buffer *folded)
{
    AUTO_STRINGS(twins);

    EACH (other, &check->doctor->hosts)
        if (!is_one_machine(check->facts, other) &&
            have_one_in_common(&check->facts->names[kind], &other->names[kind]))
            (void)doctor_try(check, strings_add(&twins, other->host->name, &check->lab->error));
    buffer_truncate(folded, 0);
    hostlist_fold(&twins, folded);
    return twins.count;
}

void check_clones(const struct check *check)
{
    AUTO_BUFFER(twins);
    size_t others = 0;

    EACH (other, &check->doctor->hosts)
        others += !other->failure && !is_one_machine(check->facts, other);
    if (!others) {
        mark_skip(check, "no other host answered to compare it with");
        return;
    }
    mark_ok(check, "no other host that was asked has its host keys, hostname or machine-id");
    if (find_twins(check, HOST_KEYS, &twins))
        mark_fail(
            check,
            "delete /etc/ssh/ssh_host_* there, run `ssh-keygen -A`, restart sshd, and enrol it with --new-host-key",
            "it has the same SSH host key as %s", buffer_text(&twins));
    if (find_twins(check, HOSTNAME, &twins))
        mark_warn(check, "give it a name of its own with `hostnamectl set-hostname`",
                  "it has the same hostname as %s", buffer_text(&twins));
    if (find_twins(check, MACHINE_ID, &twins))
        mark_warn(check, "empty /etc/machine-id there, run `systemd-machine-id-setup`, and reboot",
                  "it has the same machine-id as %s", buffer_text(&twins));
}

static void report_admin(const struct check *check, const char *login, const char *way)
{
    if (check->facts->node->owners.count)
        mark_warn(check, "take that away, and reinstall the node before anyone else gets it",
                  "%s can become root through %s, though it was not assigned with --sudo", login,
                  way);
    else
        mark_fail(
            check,
            "take them out of sudoers, sudo, docker and the like; or run `sparklab apply`, and trust them with `sparklab node set HOSTS --accept-admins`",
            "%s can become root through %s, and so read everyone's files", login, way);
}

void check_admins(const struct check *check)
{
    const struct host_facts *facts = check->facts;
    AUTO_STRINGS(known);

    EACH (owner, &facts->node->owners) {
        if (owner->sudo) {
            mark_skip(check, "it is assigned with --sudo");
            return;
        }
    }
    if (!doctor_try(check, db_host_known_admins(check->lab, facts->host->id, &known)))
        return;
    mark_ok(check,
            "only its administrators are in sudo, docker and the like, or have ALL in sudoers");
    EACH (gap, &facts->admins_unread)
        mark_skip(check, "%s", *gap);
    EACH (admin, &facts->admins) {
        if (strings_contain(&known, admin->login))
            continue;
        report_admin(check, admin->login, admin->way);
        (void)doctor_try(check, strings_add(&known, admin->login, &check->lab->error));
    }
}

void check_logins(const struct check *check)
{
    static const char fix[] =
        "change that setting and reload sshd, or give them what it takes with `sparklab user set`";
    const struct host_facts *facts = check->facts;

    if (facts->sshd.status == TIMED_OUT)
        mark_skip(check, "`sshd -T` hangs, as it does when looking users up hangs");
    else if (facts->sshd.status)
        mark_fail(check, "mend that before sshd is next started", "`sshd -T` fails: %.300s",
                  facts->sshd.text);
    else if (facts->logins.failure)
        mark_fail(check, "change that setting, and reload sshd", "%s", facts->logins.failure);
    else
        mark_ok(check, "no setting of sshd or PAM is known to keep its users out");
    EACH (warning, &facts->logins.warnings)
        mark_warn(check, fix, "%s", *warning);
}
