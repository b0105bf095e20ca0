/* Checks that run on this machine: the directory and the KDC. */
#include <inttypes.h>

#include "base/date.h"
#include "directory/directory.h"
#include "directory/kerberos.h"
#include "report/doctor/checkup.h"
#include "store/db.h"

static void judge_expiry(const struct exam *exam, const char *what, int64_t ends_at,
                         const char *fix)
{
    char date[DATE_TEXT_SIZE];

    if (!ends_at)
        exam_ok(exam, "%s does not expire", what);
    else if (ends_at - date_now() < exam_setting(exam, "doctor.expiry_days") * MS_PER_DAY)
        exam_warn(exam, fix, "%s expires at %s", what, date_format(ends_at, date));
    else
        exam_ok(exam, "%s is valid until %s", what, date_format(ends_at, date));
}

/* Leaves out local users, and those whom the administrator has let keep another uid. */
static spark_status sample_linked_users(const struct checkup *checkup, integers *sample,
                                        strings *directory_ids)
{
    const struct model *model = checkup->model;
    spark_lab *lab = checkup->lab;
    CLEANUP(bitset_free) struct bitset linked = {0};
    AUTO_INTEGERS(ids);

    TRY(bitset_init(&linked, model->users.count, &lab->error));
    TRY(db_integers(lab, &ids,
                    "SELECT id FROM users WHERE directory_id IS NOT NULL AND id NOT IN"
                    " (SELECT user_id FROM conflicts WHERE kind = 'new-uid' AND accepted)"
                    " ORDER BY id"));
    EACH_MEMBER (position, &model->active)
        if (integers_search(&ids, model->users.items[position].id))
            bitset_add(&linked, position);
    TRY(survey_sample(lab, &linked, sample));
    EACH (position, sample) {
        AUTO_BUFFER(id);
        TRY(db_text(lab, &id, "SELECT directory_id FROM users WHERE id = ?",
                    model->users.items[*position].id));
        TRY(strings_add(directory_ids, buffer_text(&id), &lab->error));
    }
    return SPARK_OK;
}

static spark_status compare_uids(const struct exam *exam, struct directory *directory,
                                 struct error *error)
{
    const struct model *model = exam->checkup->model;
    CLEANUP(search_result_free) struct search_result census = {0};
    AUTO_INTEGERS(sample);
    AUTO_INTEGERS(positions);
    AUTO_STRINGS(directory_ids);

    if (!exam_try(exam, sample_linked_users(exam->checkup, &sample, &directory_ids)))
        return SPARK_OK;
    if (!sample.count) {
        exam_skip(exam, "no user comes from the directory");
        return SPARK_OK;
    }
    TRY(directory_find_people(directory, PERSON_BY_ID, &directory_ids, &census, &positions, error));
    exam_ok(exam, "%zu users were looked up, and the directory agrees with the records",
            sample.count);
    for (size_t i = 0; i < sample.count; i++) {
        const struct user *user = &model->users.items[sample.items[i]];
        if (positions.items[i] < 0)
            exam_warn(exam, "run `sparklab sync`", "the directory no longer shows the entry of %s",
                      user->login);
        else if (census.people.items[positions.items[i]].state_is_unknown)
            exam_fail(exam, census.state_remedy,
                      "the directory does not say whether %s is disabled", user->login);
        else if (census.people.items[positions.items[i]].uid != user->uid)
            exam_fail(exam, "run `sparklab sync`, and settle it with `sparklab user resolve`",
                      "%s has uid %" PRId64 " in the directory, and %" PRId64 " in the records",
                      user->login, census.people.items[positions.items[i]].uid, user->uid);
    }
    return SPARK_OK;
}

static void judge_connection(const struct exam *exam, const struct directory_facts *facts)
{
    exam_ok(exam, "%s answers (%s)", facts->uri, facts->protection);
    EACH (failure, facts->failed_servers)
        exam_warn(exam, "bring that server back, or take it out of directory.uri", "%s", *failure);
    if (!facts->sees_people)
        exam_fail(exam,
                  "check directory.base, and the rights of the account that sparklab binds as",
                  "%s shows no people under %s", facts->uri, facts->base);
    if (facts->state_remedy)
        exam_fail(exam, facts->state_remedy, "%s does not say who is disabled", facts->uri);
}

void check_directory(struct checkup *checkup)
{
    const struct exam reach = {checkup, NULL, "directory"};
    const struct exam certificate = {checkup, NULL, "certificate"};
    const struct exam uids = {checkup, NULL, "uids"};
    CLEANUP(directory_close) struct directory *directory = NULL;
    struct directory_facts facts;
    struct error error;

    if (!lab_has_directory(checkup->lab)) {
        exam_skip(&reach, "identity is local");
        exam_skip(&certificate, "identity is local");
        exam_skip(&uids, "identity is local");
        return;
    }
    if (directory_open(checkup->lab->settings, &directory, &error) != SPARK_OK ||
        directory_describe(directory, &facts, &error) != SPARK_OK) {
        exam_fail(&reach, "mend what it says, and try with `sparklab directory test`", "%s",
                  error.message);
        exam_skip(&certificate, "it fails the check directory");
        exam_skip(&uids, "it fails the check directory");
        return;
    }
    judge_connection(&reach, &facts);
    if (facts.certificate_ends_at)
        judge_expiry(&certificate, "the directory's certificate", facts.certificate_ends_at,
                     "have the directory's administrator renew it");
    else
        exam_skip(&certificate, "the connection does not use TLS");
    if (!facts.sees_people)
        exam_skip(&uids, "it fails the check directory");
    else if (compare_uids(&uids, directory, &error) != SPARK_OK)
        exam_skip(&uids, "%s", error.message);
}

/* Returns whether this keytab is set. */
static bool check_login(struct checkup *checkup, const char *keytab_key, const char *principal_key)
{
    const struct exam kdc = {checkup, NULL, "kdc"};
    const struct exam keys = {checkup, NULL, "keytab"};
    const char *keytab = lab_setting(checkup->lab, keytab_key);
    const char *realm = lab_setting(checkup->lab, "kerberos.realm");
    AUTO_BUFFER(principal);
    CLEANUP(ticket_close) struct ticket *ticket = NULL;
    struct error error;
    char what[256];

    if (!*keytab)
        return false;
    buffer_add(&principal, lab_setting(checkup->lab, principal_key));
    if (principal.length && *realm && !strchr(buffer_text(&principal), '@'))
        buffer_printf(&principal, "@%s", realm);
    if (!exam_try(&keys, buffer_check(&principal, &checkup->lab->error)))
        return true;
    if (ticket_open(keytab, buffer_text(&principal), &ticket, &error) != SPARK_OK) {
        if (ticket_lacks_kdc(ticket)) {
            exam_fail(&kdc, "start a KDC, or name the right ones in /etc/krb5.conf", "%s",
                      error.message);
            exam_skip(&keys, "it fails the check kdc");
        } else {
            exam_skip(&kdc, "it fails the check keytab");
            exam_fail(&keys, "mend what it says, and try with `kinit -k -t`", "%s", error.message);
        }
        return true;
    }
    if (llabs(ticket_clock_offset(ticket)) > exam_setting(&kdc, "doctor.max_skew"))
        exam_fail(&kdc, "have the clocks of the KDC and of this machine follow NTP",
                  "the KDC's clock is %lld s %s this machine's", llabs(ticket_clock_offset(ticket)),
                  ticket_clock_offset(ticket) > 0 ? "ahead of" : "behind");
    else
        exam_ok(&kdc, "it answers, and its clock agrees");
    (void)snprintf(what, sizeof(what), "the key of %s", ticket_principal(ticket));
    judge_expiry(&keys, what, ticket_key_ends_at(ticket),
                 "have the realm's administrator extend the principal, or issue a new keytab");
    return true;
}

void check_kerberos(struct checkup *checkup)
{
    const struct exam kdc = {checkup, NULL, "kdc"};
    const struct exam keys = {checkup, NULL, "keytab"};
    bool reader = check_login(checkup, "directory.keytab", "directory.principal");
    bool admin = check_login(checkup, "kerberos.admin_keytab", "kerberos.admin_principal");

    if (reader || admin)
        return;
    exam_skip(&kdc, "no keytab is set for this machine");
    exam_skip(&keys, "no keytab is set for this machine");
}
