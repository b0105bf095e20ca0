/* Checks of who a host is, and of whom it knows. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "plan/realm.h"
#include "report/doctor/checkup.h"
#include "store/db.h"

void check_ssh(const struct exam *exam)
{
    const struct survey *survey = exam->survey;

    if (!survey->host->enrolled)
        exam_warn(exam, "enrol it with `sparklab node enroll` or `sparklab server enroll`",
                  "it is not enrolled");
    else if (survey->failure)
        exam_fail(exam, "check its power, its management network, sshd and sudo", "%s",
                  survey->failure);
    else
        exam_ok(exam, "it answers");
}

void check_applied(const struct exam *exam)
{
    const struct host *host = exam->survey->host;

    if (host->applied_generation < host->wanted_generation)
        exam_warn(exam, "run `sparklab apply`", "it has not taken the latest records");
    else
        exam_ok(exam, "it has taken the latest records");
}

static int skew_sign(const struct checkup *checkup, const struct survey *survey)
{
    int64_t limit = setting_number(checkup->lab->settings, "doctor.max_skew") * 1000;

    return (survey->skew_ms > limit) - (survey->skew_ms < -limit);
}

/* When all hosts are off in one direction, this machine is the one that is wrong. */
static const struct survey *witness_against_us(const struct checkup *checkup)
{
    const struct survey *first = NULL;
    size_t count = 0;

    EACH (survey, &checkup->surveys) {
        if (survey->failure || survey->may_lag)
            continue;
        first = first ? first : survey;
        if (!skew_sign(checkup, survey) || skew_sign(checkup, survey) != skew_sign(checkup, first))
            return NULL;
        count++;
    }
    return count > 1 ? first : NULL;
}

#define SET_CLOCK "have its clock follow NTP: `timedatectl set-ntp true`"

void check_own_clock(struct checkup *checkup)
{
    const struct exam exam = {checkup, NULL, "clock"};
    const struct survey *witness = witness_against_us(checkup);
    bool compared = false;

    EACH (survey, &checkup->surveys)
        compared |= !survey->failure && !survey->may_lag && !skew_sign(checkup, survey);
    if (witness)
        exam_fail(&exam, SET_CLOCK, "it is %s every host's, %s's by %lld s",
                  witness->skew_ms > 0 ? "behind" : "ahead of", witness->host->name,
                  llabs(witness->skew_ms) / 1000);
    else if (compared)
        exam_ok(&exam, "hosts agree with it");
    else
        exam_skip(&exam, "too few hosts answered to compare it with");
}

void check_clock(const struct exam *exam)
{
    const struct survey *survey = exam->survey;

    if (survey->may_lag)
        exam_skip(exam, "it answered too slowly to tell");
    else if (!skew_sign(exam->checkup, survey))
        exam_ok(exam, "it is within %" PRId64 " s of this machine's",
                exam_setting(exam, "doctor.max_skew"));
    else if (witness_against_us(exam->checkup))
        exam_skip(exam, "this machine's clock is wrong");
    else
        exam_fail(exam, SET_CLOCK, "it is %lld s %s this machine's", llabs(survey->skew_ms) / 1000,
                  survey->skew_ms > 0 ? "ahead of" : "behind");
}

static void check_user(const struct exam *exam, const struct user *user, bool may_be_unknown)
{
    const json_t *found = fact_where(exam->survey, "user", "login", user->login);

    if (!found && may_be_unknown)
        exam_skip(exam, "it cannot look users up while the directory is down");
    else if (!found)
        exam_fail(exam, "run `sparklab apply`; then check its nsswitch.conf and SSSD",
                  "it does not know %s", user->login);
    else if (fact_number(found, "uid") != (double)user->uid)
        exam_fail(
            exam,
            "remove the local account of that name, or give SSSD and sparklab the same id mapping",
            "%s has uid %s there, and %" PRId64 " in the records", user->login,
            json_field(found, "uid"), user->uid);
}

void check_uids(const struct exam *exam)
{
    const struct survey *survey = exam->survey;
    const struct model *model = exam->checkup->model;
    const struct bitset *users = survey->node ? &survey->node->users->users : &model->active;
    bool directory_is_down = FAILED_ANY(exam->checkup, NULL, "directory");
    AUTO_INTEGERS(sample);

    if (!exam_try(exam, survey_sample(exam->checkup->lab, users, &sample)))
        return;
    if (!sample.count) {
        exam_skip(exam, "it has no users");
    } else if (fact_number(fact_named(survey, "lookup"), "status") == TIMED_OUT &&
               !directory_is_down) {
        exam_fail(exam, "check SSSD there with `sssctl domain-status`", "looking users up hangs");
    } else {
        exam_ok(exam, "%zu of its %zu users were looked up, and agree with the records",
                sample.count, bitset_count_common(users, users));
        EACH (position, &sample)
            check_user(exam, &model->users.items[*position], directory_is_down);
    }
}

static bool needs_keytab(const struct checkup *checkup)
{
    const struct model *model = checkup->model;

    if (keytab_source(checkup->lab->settings) != KEYTABS_SITE)
        return true;
    EACH (server, &model->servers)
        if (!streq(server->security, "sys"))
            return true;
    EACH (export, &model->exports)
        if (export->security && !streq(export->security, "sys"))
            return true;
    return false;
}

void check_keytab(const struct exam *exam)
{
    static const char fix[] =
        "check its way to the KDC, or give it new keys with `sparklab keytab rotate`";
    const json_t *login = fact_named(exam->survey, "keytab");
    const char *words = json_field(login, "text");
    double status = fact_number(login, "status");

    if (!*lab_setting(exam->checkup->lab, "kerberos.realm"))
        exam_skip(exam, "kerberos.realm is not set");
    else if (!login && needs_keytab(exam->checkup))
        exam_fail(exam, "run `sparklab apply`, or install the site's keytab",
                  "it should have /etc/krb5.keytab, and has none");
    else if (!login)
        exam_skip(exam, "it has no keytab");
    else if (status == NOT_INSTALLED)
        exam_skip(exam, "kinit, of krb5-user, is not installed");
    else if (status != 0 && FAILED_ANY(exam->checkup, NULL, "kdc"))
        exam_skip(exam, "the controller fails the check kdc");
    else if (status != 0 && FAILED_ANY(exam->checkup, exam->survey->host, "clock"))
        exam_skip(exam, "it fails the check clock");
    else if (status != 0)
        exam_fail(exam, fix, "it cannot log in with its keytab: %s",
                  status == TIMED_OUT ? "no KDC answers" : words);
    else
        exam_ok(exam, "it logs in with its keytab");
}

static bool is_one_machine(const struct survey *a, const struct survey *b)
{
    return a == b || (a->node && b->server && a->node->also_server == b->server) ||
           (b->node && a->server && b->node->also_server == a->server);
}

/* Appends the other hosts that have the same value in a fact of this name. */
static bool find_twins(const struct exam *exam, const char *name, const char *key,
                       struct buffer *folded)
{
    AUTO_STRINGS(twins);

    EACH (other, &exam->checkup->surveys) {
        if (is_one_machine(exam->survey, other))
            continue;
        EACH_FACT (fact, exam->survey, name) {
            if (*json_field(fact, key) && fact_where(other, name, key, json_field(fact, key))) {
                (void)exam_try(exam,
                               strings_add(&twins, other->host->name, &exam->checkup->lab->error));
                break;
            }
        }
    }
    buffer_truncate(folded, 0);
    hostlist_fold(&twins, folded);
    return twins.count;
}

void check_clones(const struct exam *exam)
{
    AUTO_BUFFER(twins);
    size_t others = 0;

    EACH (other, &exam->checkup->surveys)
        others += !other->failure && !is_one_machine(exam->survey, other);
    if (!others) {
        exam_skip(exam, "no other host answered to compare it with");
        return;
    }
    exam_ok(exam, "no other host that was asked has its host keys, hostname or machine-id");
    if (find_twins(exam, "host_key", "key", &twins))
        exam_fail(
            exam,
            "delete /etc/ssh/ssh_host_* there, run `ssh-keygen -A`, restart sshd, and enrol it with --new-host-key",
            "it has the same SSH host key as %s", buffer_text(&twins));
    if (find_twins(exam, "names", "hostname", &twins))
        exam_warn(exam, "give it a name of its own with `hostnamectl set-hostname`",
                  "it has the same hostname as %s", buffer_text(&twins));
    if (find_twins(exam, "names", "machine_id", &twins))
        exam_warn(exam, "empty /etc/machine-id there, run `systemd-machine-id-setup`, and reboot",
                  "it has the same machine-id as %s", buffer_text(&twins));
}

static void report_admin(const struct exam *exam, const char *login, const char *way)
{
    if (exam->survey->node->owners.count)
        exam_warn(exam, "take that away, and reinstall the node before anyone else gets it",
                  "%s can become root through %s, though it was not assigned with --sudo", login,
                  way);
    else
        exam_fail(
            exam,
            "take them out of sudoers, sudo, docker and the like; or run `sparklab apply`, and trust them with `sparklab node set HOSTS --accept-admins`",
            "%s can become root through %s, and so read everyone's files", login, way);
}

void check_admins(const struct exam *exam)
{
    const struct survey *survey = exam->survey;
    AUTO_STRINGS(settled);

    EACH (owner, &survey->node->owners) {
        if (owner->sudo) {
            exam_skip(exam, "it is assigned with --sudo");
            return;
        }
    }
    if (!exam_try(exam,
                  db_strings(exam->checkup->lab, &settled,
                             "SELECT login FROM host_accounts WHERE host_id = ?1 AND accepted"
                             " UNION SELECT 'root' UNION SELECT ssh_user FROM hosts WHERE id = ?1",
                             survey->host->id)))
        return;
    exam_ok(exam,
            "only its administrators are in sudo, docker and the like, or have ALL in sudoers");
    EACH_FACT (gap, survey, "admins_unread")
        exam_skip(exam, "%s", json_field(gap, "text"));
    EACH_FACT (admin, survey, "admin") {
        const char *login = json_field(admin, "login");
        if (strings_contain(&settled, login))
            continue;
        report_admin(exam, login, json_field(admin, "text"));
        (void)exam_try(exam, strings_add(&settled, login, &exam->checkup->lab->error));
    }
    EACH (account, &survey->accounts) {
        char login[80];
        (void)snprintf(login, sizeof(login), "%.*s", (int)strcspn(*account, " "), *account);
        if (streq(strrchr(*account, ' '), " 1") && !strings_contain(&settled, login))
            report_admin(exam, login, "its uid or a local group");
    }
}
