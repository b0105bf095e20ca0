/* Resolves a conflict between a user and the directory, by what the directory says now. */
#include <inttypes.h>
#include <stdio.h>

#include "command/command.h"
#include "command/people.h"
#include "jobs/homes/reown.h"
#include "store/counters.h"
#include "store/lookup.h"

/* A user, and the entries of the directory that have to do with them. */
struct match {
    spark_lab *lab;
    const spark_option *options;
    struct user_row user;
    struct search_result found;
    const struct person *own;   /* the user's entry; NULL if the directory has none */
    const struct person *rival; /* another entry that has the user's login or uid, or NULL */
    bool own_is_unreadable;
};

static void match_free(struct match *match)
{
    user_row_free(&match->user);
    search_result_free(&match->found);
}

static spark_status find_entries(struct match *match, const struct sources *sources,
                                 const char *login)
{
    spark_lab *lab = match->lab;
    const char *chosen = option_text(match->options, "as");
    AUTO_STRINGS(ids);
    AUTO_STRINGS(logins);
    AUTO_INTEGERS(positions);

    TRY(db_conflict_people(lab, match->user.id, &ids));
    TRY(strings_add(&logins, chosen ? chosen : login, &lab->error));
    TRY(directory_find_people(sources->directory, PERSON_BY_LOGIN, &logins, &match->found,
                              &positions, &lab->error));
    TRY(sources_add(sources, &ids, &match->found));
    warn_of_problems(lab, &match->found);

    const struct person *named = person_at(&match->found, &positions, 0);
    if (chosen && !named)
        return lab_fail(lab, UNKNOWN_USER, "the directory has %s with the login '%s'",
                        person_shortfall(positions.items[0]), chosen);
    match->own_is_unreadable = strings_contain(&match->found.unusable, match->user.directory_id);
    EACH (person, &match->found.people) {
        bool is_rival =
            chosen ? person == named
                   : streq(person->login, match->user.login) || person->uid == match->user.uid;
        if (streq(person->id, match->user.directory_id))
            match->own = person;
        else if (is_rival && !match->rival)
            match->rival = person;
    }
    return SPARK_OK;
}

static spark_status refuse_two_entries(const struct match *match)
{
    return lab_fail(
        match->lab, ACCOUNT_CONFLICT,
        "the directory has both %s and another entry, %s (uid %" PRId64
        "), with the same login or uid; have one changed there, or leave the second out with --accept",
        match->user.login, match->rival->login, match->rival->uid);
}

static bool own_entry_clashes(const struct match *match)
{
    const struct person *own = match->own;

    return match->own_is_unreadable ||
           (own && (own->uid == match->rival->uid || streq(own->login, match->rival->login)));
}

static spark_status explain(const struct match *match)
{
    const struct person *rival = match->rival;
    const char *login = match->user.login;

    if (match->own && match->own->uid != match->user.uid)
        return lab_fail(
            match->lab, BAD_USAGE,
            "%s has the uid %" PRId64 " in the directory and %" PRId64
            " here: have it changed back there, or move the files to the new one with --reown",
            login, match->own->uid, match->user.uid);
    if (rival && own_entry_clashes(match))
        return refuse_two_entries(match);
    if (rival && !match->own)
        return lab_fail(
            match->lab, BAD_USAGE,
            "the directory has %s (%s, uid %" PRId64
            "), which is not the entry of the user %s (uid %" PRId64
            "). Give --same-person%s to hand over the user's files and rights, or --someone-else%s to keep them apart",
            rival->login, rival->name, rival->uid, login, match->user.uid,
            rival->uid == match->user.uid ? "" : " --reown",
            rival->uid == match->user.uid ? " --reown" : "");
    lab_note(match->lab, "%s has no conflict with the directory", login);
    return SPARK_OK;
}

static spark_status take_as_same(struct match *match)
{
    spark_lab *lab = match->lab;

    if (!match->rival && match->own)
        return SPARK_OK;
    if (!match->rival)
        return lab_fail(
            lab, UNKNOWN_USER,
            "nobody in the directory has the login or uid of %s; name the entry with --as",
            match->user.login);
    if ((match->own || match->own_is_unreadable) && !option_text(match->options, "as"))
        return lab_fail(
            lab, ACCOUNT_CONFLICT,
            "%s still has another entry in the directory; to change entries all the same, add --as %s",
            match->user.login, match->rival->login);
    if (match->rival->state_is_unknown)
        return lab_fail(lab, UNSAFE, "the directory does not say whether %s is disabled; %s",
                        match->rival->login, match->found.state_remedy);
    match->own = match->rival;
    return person_link(lab, match->own, match->user.id);
}

static spark_status step_aside(const struct match *match)
{
    spark_lab *lab = match->lab;
    const struct person *rival = match->rival;
    char fallback[2 * LOGIN_SIZE];
    char login[LOGIN_SIZE];
    int64_t uid;

    if (!rival)
        return SPARK_OK;
    if (own_entry_clashes(match))
        return refuse_two_entries(match);
    /* A user with an entry takes login and uid from there. */
    if (match->own)
        return SPARK_OK;
    if (streq(rival->login, match->user.login)) {
        (void)snprintf(fallback, sizeof(fallback), "%.21s-%" PRId64, rival->login, match->user.uid);
        TRY(login_parse(option_or(match->options, "login", fallback), login, &lab->error));
        if (streq(login, rival->login))
            return lab_fail(lab, BAD_VALUE, "--login must differ from %s", login);
        TRY(user_rename(lab, match->user.id, login));
        TRY(db_conflicts_end(lab, rival->id, NULL, NULL));
    }
    if (rival->uid != match->user.uid)
        return SPARK_OK;
    if (!option_flag(match->options, "reown"))
        return lab_fail(lab, ACCOUNT_CONFLICT,
                        "%s would own the files of %s, since both have the uid %" PRId64
                        "; add --reown to move those files to a new uid",
                        rival->login, match->user.login, match->user.uid);
    TRY(allocate_unix_id(lab, &uid));
    return reown_begin(lab, match->user.id, uid,
                       match->user.gid == match->user.uid ? uid : match->user.gid);
}

static spark_status accept_conflicts(spark_lab *lab, const spark_option *options, const char *login)
{
    bool exists;

    TRY(options_only(options, "accept", (const char *const[]){NULL}, &lab->error));
    TRY(change_start(lab));
    TRY(db_conflicts_exist(lab, login, &exists));
    if (!exists)
        return lab_fail(lab, NOT_APPLICABLE,
                        "%s is in no conflict that `sparklab directory conflicts` lists", login);
    return db_conflicts_accept(lab, login);
}

static spark_status resolve(struct match *match, struct effects *effects)
{
    spark_lab *lab = match->lab;
    bool reown = option_flag(match->options, "reown");
    bool is_under_way;
    int64_t id;

    TRY(db_user_is_changing_uid(lab, match->user.id, &is_under_way));
    if (option_flag(match->options, "same-person"))
        TRY(take_as_same(match));
    else if (option_flag(match->options, "someone-else"))
        TRY(step_aside(match));
    else if (!reown || (!match->own && !is_under_way))
        TRY(explain(match));
    if (match->own) {
        TRY(people_rename(lab, &match->found));
        if (reown)
            TRY(reown_begin(lab, match->user.id, match->own->uid, match->own->gid));
        TRY(person_refresh(lab, match->own, &id));
    }
    if (match->rival)
        lab_note(lab, "the next sync, import or `user add` gives %s of the directory their groups",
                 match->rival->login);
    return reown ? reown_finish(lab, effects) : SPARK_OK;
}

spark_status cmd_user_resolve(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(match_free) struct match match = {.lab = lab, .options = options};
    AUTO_SOURCES(sources, lab, &request->effects);
    char parsed[LOGIN_SIZE];
    int64_t id;

    TRY(refuse_both(lab, options, "same-person", "someone-else"));
    if (option_text(options, "as") && !option_flag(options, "same-person"))
        return lab_fail(lab, BAD_USAGE, "--as goes with --same-person");
    if (option_text(options, "login") && !option_flag(options, "someone-else"))
        return lab_fail(lab, BAD_USAGE, "--login goes with --someone-else");
    TRY(login_parse(request->operands[0], parsed, &lab->error));
    if (option_flag(options, "accept"))
        return accept_conflicts(lab, options, parsed);
    TRY(db_conflict_user(lab, parsed, &id));
    if (!id)
        TRY(find_user(lab, parsed, &id));
    TRY(db_user(lab, id, &match.user));
    TRY(sources_open(&sources));
    TRY(find_entries(&match, &sources, parsed));
    TRY(sources_start_change(&sources, NULL));
    TRY(sources_report_unknown(&sources, &match.found));
    return resolve(&match, &request->effects);
}
