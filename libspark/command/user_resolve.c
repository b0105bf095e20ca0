/* Settles a conflict between a user and the directory, by what the directory says now. */
#include <inttypes.h>
#include <stdio.h>

#include "command/command.h"
#include "command/conflicts.h"
#include "command/people.h"
#include "command/unread.h"
#include "jobs/homes/reown.h"
#include "store/common.h"
#include "store/counters.h"

struct dispute {
    spark_lab *lab;
    const spark_option *options;
    int64_t user_id;
    int64_t uid;
    int64_t gid;
    struct buffer login;
    struct buffer directory_id;
    struct search_result census;
    int64_t version;            /* of the directory's answer */
    const struct person *own;   /* the user's entry; NULL if the directory has none */
    const struct person *rival; /* another entry that has the user's login or uid, or NULL */
    bool own_is_unreadable;
};

static void dispute_free(struct dispute *dispute)
{
    buffer_free(&dispute->login);
    buffer_free(&dispute->directory_id);
    search_result_free(&dispute->census);
}

/* The login may also be that of the person who is left out. */
static spark_status read_user(struct dispute *dispute, const char *login)
{
    spark_lab *lab = dispute->lab;
    AUTO(rows, rows);

    TRY(db_integer(lab, &dispute->user_id,
                   "SELECT id FROM users WHERE login = ?1"
                   " UNION ALL SELECT user_id FROM conflicts WHERE login = ?1 AND kind = 'uid'",
                   login));
    if (!dispute->user_id)
        TRY(find_user(lab, login, &dispute->user_id));
    TRY(db_query(lab, &rows,
                 "SELECT login, uid, gid, ifnull(directory_id, '') FROM users WHERE id = ?",
                 dispute->user_id));
    while (rows_next(&rows)) {
        buffer_add(&dispute->login, rows_text(&rows, 0));
        dispute->uid = rows_integer(&rows, 1);
        dispute->gid = rows_integer(&rows, 2);
        buffer_add(&dispute->directory_id, rows_text(&rows, 3));
    }
    TRY(buffer_check(&dispute->login, &lab->error));
    TRY(buffer_check(&dispute->directory_id, &lab->error));
    return rows.status;
}

static spark_status read_entries(struct dispute *dispute, const char *login, int64_t *named)
{
    spark_lab *lab = dispute->lab;
    AUTO_DIRECTORY(directory);
    AUTO_STRINGS(ids);
    AUTO_STRINGS(logins);
    AUTO_INTEGERS(positions);

    TRY(db_strings(lab, &ids,
                   "SELECT directory_id FROM users WHERE id = ?1"
                   " UNION SELECT directory_id FROM conflicts WHERE user_id = ?1",
                   dispute->user_id));
    TRY(strings_add(&logins, login, &lab->error));
    TRY(answer_open(lab, &directory, &dispute->version));
    TRY(directory_find_people(directory, PERSON_BY_LOGIN, &logins, &dispute->census, &positions,
                              &lab->error));
    *named = positions.items[0];
    TRY(people_add_missing(lab, directory, &ids, &dispute->census));
    warn_of_census(lab, &dispute->census);
    return SPARK_OK;
}

static spark_status find_parties(struct dispute *dispute, const char *login)
{
    spark_lab *lab = dispute->lab;
    const char *chosen = option_text(dispute->options, "as");
    const char *own_id = buffer_text(&dispute->directory_id);
    int64_t named;

    TRY(read_entries(dispute, chosen ? chosen : login, &named));
    if (chosen && named < 0)
        return lab_fail(lab, SPARK_INVALID, "the directory has %s with the login '%s'",
                        person_shortfall(named), chosen);
    dispute->own_is_unreadable = strings_contain(&dispute->census.unusable, own_id);
    EACH (person, &dispute->census.people) {
        bool is_rival =
            chosen ? person == &dispute->census.people.items[named]
                   : streq(person->login, dispute->login.data) || person->uid == dispute->uid;
        if (streq(person->id, own_id))
            dispute->own = person;
        else if (is_rival && !dispute->rival)
            dispute->rival = person;
    }
    return SPARK_OK;
}

static bool own_entry_exists(const struct dispute *dispute)
{
    return dispute->own || dispute->own_is_unreadable;
}

static spark_status refuse_two_entries(const struct dispute *dispute)
{
    return lab_fail(
        dispute->lab, SPARK_REFUSED,
        "the directory has both %s and another entry, %s (uid %" PRId64
        "), with the same login or uid; have one changed there, or leave the second out with --accept",
        dispute->login.data, dispute->rival->login, dispute->rival->uid);
}

static bool own_entry_clashes(const struct dispute *dispute)
{
    const struct person *own = dispute->own;

    return dispute->own_is_unreadable ||
           (own && (own->uid == dispute->rival->uid || streq(own->login, dispute->rival->login)));
}

static spark_status explain(const struct dispute *dispute)
{
    const struct person *rival = dispute->rival;
    const char *login = dispute->login.data;

    if (dispute->own && dispute->own->uid != dispute->uid)
        return lab_fail(
            dispute->lab, SPARK_INVALID,
            "%s has the uid %" PRId64 " in the directory and %" PRId64
            " here: have it changed back there, or move the files to the new one with --reown",
            login, dispute->own->uid, dispute->uid);
    if (rival && own_entry_clashes(dispute))
        return refuse_two_entries(dispute);
    if (rival && !dispute->own)
        return lab_fail(
            dispute->lab, SPARK_INVALID,
            "the directory has %s (%s, uid %" PRId64
            "), which is not the entry of the user %s (uid %" PRId64
            "). Give --same-person%s to hand over the user's files and rights, or --someone-else%s to keep them apart",
            rival->login, rival->name, rival->uid, login, dispute->uid,
            rival->uid == dispute->uid ? "" : " --reown",
            rival->uid == dispute->uid ? " --reown" : "");
    lab_note(dispute->lab, "%s has no conflict with the directory", login);
    return SPARK_OK;
}

static spark_status take_as_same(struct dispute *dispute)
{
    spark_lab *lab = dispute->lab;

    if (!dispute->rival && dispute->own)
        return SPARK_OK;
    if (!dispute->rival)
        return lab_fail(
            lab, SPARK_INVALID,
            "nobody in the directory has the login or uid of %s; name the entry with --as",
            dispute->login.data);
    if (own_entry_exists(dispute) && !option_text(dispute->options, "as"))
        return lab_fail(
            lab, SPARK_REFUSED,
            "%s still has another entry in the directory; to change entries all the same, add --as %s",
            dispute->login.data, dispute->rival->login);
    if (dispute->rival->state_is_unknown)
        return lab_fail(lab, SPARK_REFUSED, "the directory does not say whether %s is disabled; %s",
                        dispute->rival->login, dispute->census.state_remedy);
    dispute->own = dispute->rival;
    return person_link(lab, dispute->own, dispute->user_id);
}

static spark_status give_up_login(const struct dispute *dispute)
{
    spark_lab *lab = dispute->lab;
    char fallback[2 * LOGIN_SIZE];
    char login[LOGIN_SIZE];

    (void)snprintf(fallback, sizeof(fallback), "%.21s-%" PRId64, dispute->login.data, dispute->uid);
    TRY(login_parse(option_or(dispute->options, "login", fallback), login, &lab->error));
    if (streq(login, dispute->rival->login))
        return lab_fail(lab, SPARK_INVALID, "--login must differ from %s", login);
    TRY(user_rename(lab, dispute->user_id, login));
    return conflicts_end(lab, dispute->rival->id, "", "");
}

static spark_status step_aside(const struct dispute *dispute)
{
    spark_lab *lab = dispute->lab;
    const struct person *rival = dispute->rival;
    int64_t uid;

    if (!rival)
        return SPARK_OK;
    if (own_entry_clashes(dispute))
        return refuse_two_entries(dispute);
    /* A user with an entry takes login and uid from there. */
    if (dispute->own)
        return SPARK_OK;
    if (streq(rival->login, dispute->login.data))
        TRY(give_up_login(dispute));
    if (rival->uid != dispute->uid)
        return SPARK_OK;
    if (!option_flag(dispute->options, "reown"))
        return lab_fail(lab, SPARK_REFUSED,
                        "%s would own the files of %s, since both have the uid %" PRId64
                        "; add --reown to move those files to a new uid",
                        rival->login, dispute->login.data, dispute->uid);
    TRY(allocate_unix_id(lab, &uid));
    return reown_begin(lab, dispute->user_id, uid,
                       dispute->gid == dispute->uid ? uid : dispute->gid);
}

static spark_status accept_conflicts(spark_lab *lab, const char *login)
{
#define OF_LOGIN "(login = ?1 OR user_id = (SELECT id FROM users WHERE login = ?1))"
    TRY(change_start(lab));
    TRY(fail_if(lab, SPARK_INVALID,
                "SELECT ?1 || ' is in no conflict that `sparklab directory conflicts` lists'"
                " WHERE NOT EXISTS (SELECT 1 FROM conflicts WHERE " OF_LOGIN ")",
                login));
    return db_record(lab, "conflict.accept",
                     "UPDATE conflicts SET accepted = 1 WHERE NOT accepted AND " OF_LOGIN
                     " RETURNING login, 'the ' || kind || ' conflict is left as it is'",
                     login);
}

static spark_status check_options(spark_lab *lab, const spark_option *options)
{
    bool same = option_flag(options, "same-person");
    bool other = option_flag(options, "someone-else");

    if ((same && other) ||
        (option_flag(options, "accept") && (same || other || option_flag(options, "reown"))))
        return lab_fail(
            lab, SPARK_INVALID,
            "give only one of --same-person, --someone-else and --accept, and the last without --reown");
    if (option_text(options, "as") && !same)
        return lab_fail(lab, SPARK_INVALID, "--as goes with --same-person");
    if (option_text(options, "login") && !other)
        return lab_fail(lab, SPARK_INVALID, "--login goes with --someone-else");
    return SPARK_OK;
}

static spark_status settle(struct dispute *dispute)
{
    spark_lab *lab = dispute->lab;
    bool reown = option_flag(dispute->options, "reown");
    int64_t is_under_way;
    int64_t id;

    TRY(db_integer(lab, &is_under_way,
                   "SELECT 1 FROM uid_changes WHERE user_id = ? AND done_at IS NULL",
                   dispute->user_id));
    if (option_flag(dispute->options, "same-person"))
        TRY(take_as_same(dispute));
    else if (option_flag(dispute->options, "someone-else"))
        TRY(step_aside(dispute));
    else if (!reown || (!dispute->own && !is_under_way))
        TRY(explain(dispute));
    if (dispute->own) {
        TRY(people_rename(lab, &dispute->census));
        if (reown)
            TRY(reown_begin(lab, dispute->user_id, dispute->own->uid, dispute->own->gid));
        TRY(person_refresh(lab, dispute->own, &id));
    }
    if (dispute->rival)
        lab_note(lab, "the next sync, import or `user add` gives %s of the directory their groups",
                 dispute->rival->login);
    return reown ? reown_finish(lab) : SPARK_OK;
}

spark_status cmd_user_resolve(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(dispute_free) struct dispute dispute = {.lab = lab, .options = options};
    char parsed[LOGIN_SIZE];

    TRY(check_options(lab, options));
    TRY(login_parse(request->operands[0], parsed, &lab->error));
    if (option_flag(options, "accept"))
        return accept_conflicts(lab, parsed);
    TRY(read_user(&dispute, parsed));
    TRY(find_parties(&dispute, parsed));
    TRY(answer_start(lab, dispute.version, NULL));
    TRY(unread_report(lab, &dispute.census));
    return settle(&dispute);
}
