/* Moves a lab from local identity to a directory. */
#include <inttypes.h>
#include <strings.h>

#include "command/command.h"
#include "command/people.h"
#include "import/heading.h"
#include "jobs/homes/reown.h"
#include "store/common.h"

struct match {
    int64_t user_id;
    int64_t uid;
    char login[LOGIN_SIZE];
    char *name;
    char *email;
    bool is_chosen; /* by --match */
    char *wanted;   /* what the directory is asked for */
    enum person_key key;
    int64_t position; /* in the census, or why not */
};

struct migration {
    spark_lab *lab;
    const spark_option *options;
    VECTOR(struct match) matches;
    struct search_result census;
    int64_t version; /* of the directory's answer */
};

static void migration_free(struct migration *migration)
{
    EACH (match, &migration->matches) {
        free(match->name);
        free(match->email);
        free(match->wanted);
    }
    free(migration->matches.items);
    search_result_free(&migration->census);
}

static spark_status want(spark_lab *lab, struct match *match, enum person_key key,
                         const char *value)
{
    free(match->wanted);
    match->key = key;
    match->wanted = strdup(value);
    return match->wanted ? SPARK_OK : fail_memory(&lab->error);
}

/* Those who were matched earlier and kept their uid are included, for --reown. */
static spark_status list_users(struct migration *migration, const integers *excepted)
{
    spark_lab *lab = migration->lab;
    bool by_email = streq(option_text(migration->options, "by"), "email");
    AUTO(rows, rows);

    TRY(db_query(
        lab, &rows,
        "SELECT id, uid, login, name, email, directory_id FROM users WHERE directory_id IS NULL"
        " OR id IN (SELECT user_id FROM conflicts WHERE kind = 'new-uid') ORDER BY login"));
    while (rows_next(&rows)) {
        if (integers_contain(excepted, rows_integer(&rows, 0)))
            continue;
        struct match *match = vector_push(&migration->matches);
        if (!match || !(match->name = strdup(rows_text(&rows, 3))) ||
            !(match->email = strdup(rows_text(&rows, 4))))
            return fail_memory(&lab->error);
        match->user_id = rows_integer(&rows, 0);
        match->uid = rows_integer(&rows, 1);
        match->position = PERSON_NOT_FOUND;
        strncpy(match->login, rows_text(&rows, 2), LOGIN_LIMIT);
        if (rows_text(&rows, 5))
            TRY(want(lab, match, PERSON_BY_ID, rows_text(&rows, 5)));
        else
            TRY(want(lab, match, by_email ? PERSON_BY_EMAIL : PERSON_BY_LOGIN,
                     rows_text(&rows, by_email ? 4 : 2)));
    }
    return rows.status;
}

static spark_status take_pair(struct migration *migration, char *pair)
{
    spark_lab *lab = migration->lab;
    char *equals = strchr(pair, '=');
    char ours[LOGIN_SIZE];
    char theirs[LOGIN_SIZE];
    int64_t id;

    if (!equals)
        return lab_fail(lab, SPARK_INVALID, "bad --match '%s': give LOGIN=DIRECTORY-LOGIN", pair);
    *equals = '\0';
    TRY(login_parse(pair, ours, &lab->error));
    TRY(login_parse(equals + 1, theirs, &lab->error));
    EACH (match, &migration->matches)
        if (streq(match->login, ours) && match->key != PERSON_BY_ID) {
            match->is_chosen = true;
            return want(lab, match, PERSON_BY_LOGIN, theirs);
        }
    /* An earlier run has matched and renamed them. */
    TRY(db_integer(lab, &id, "SELECT id FROM users WHERE login = ? AND directory_id IS NOT NULL",
                   theirs));
    return id ? SPARK_OK
              : lab_fail(lab, SPARK_INVALID, "bad --match: %s is no user of local identity", ours);
}

static spark_status read_request(struct migration *migration)
{
    spark_lab *lab = migration->lab;
    AUTO_STRINGS(logins);
    AUTO_STRINGS(pairs);
    AUTO_INTEGERS(excepted);

    TRY(option_values(migration->options, "except", ",", &logins, &lab->error));
    EACH (login, &logins) {
        int64_t id;
        TRY(find_user(lab, *login, &id));
        TRY(integers_add(&excepted, id, &lab->error));
    }
    TRY(list_users(migration, &excepted));
    TRY(option_values(migration->options, "match", ",", &pairs, &lab->error));
    EACH (pair, &pairs)
        TRY(take_pair(migration, *pair));
    return SPARK_OK;
}

static spark_status look_up(struct migration *migration, struct directory *directory,
                            enum person_key key)
{
    struct error *error = &migration->lab->error;
    AUTO_STRINGS(values);
    AUTO_INTEGERS(positions);
    size_t next = 0;

    EACH (match, &migration->matches)
        if (match->key == key)
            TRY(strings_add(&values, match->wanted, error));
    TRY(directory_find_people(directory, key, &values, &migration->census, &positions, error));
    EACH (match, &migration->matches)
        if (match->key == key && next < positions.count)
            match->position = positions.items[next++];
    return SPARK_OK;
}

static spark_status share_word(const char *ours, const char *theirs, bool *shares,
                               struct error *error)
{
    AUTO_STRINGS(our_words);
    AUTO_STRINGS(their_words);

    *shares = false;
    TRY(strings_split(&our_words, ours, " ,-", error));
    TRY(strings_split(&their_words, theirs, " ,-", error));
    EACH (our, &our_words)
        EACH (their, &their_words)
            *shares |= same_word(*our, *their);
    return SPARK_OK;
}

/* Someone else on campus may have the same login, and would get the user's files. */
static spark_status refuse_strangers(const struct migration *migration)
{
    EACH (match, &migration->matches) {
        bool shares;
        if (match->key != PERSON_BY_LOGIN || match->is_chosen || match->position < 0)
            continue;
        const struct person *person = &migration->census.people.items[match->position];
        if (!*match->name || !*person->name ||
            (*match->email && strcasecmp(match->email, person->email) == 0))
            continue;
        TRY(share_word(match->name, person->name, &shares, &migration->lab->error));
        if (!shares)
            return lab_fail(
                migration->lab, SPARK_REFUSED,
                "nothing was changed: %s is %s here, but %s in the directory; for the same person give --match %s=%s, and for another, first `sparklab user set %s --login OTHER`",
                match->login, match->name, person->name, match->login, person->login, match->login);
    }
    return SPARK_OK;
}

static spark_status ask_directory(struct migration *migration)
{
    AUTO_DIRECTORY(directory);

    TRY(answer_open(migration->lab, &directory, &migration->version));
    TRY(look_up(migration, directory, PERSON_BY_LOGIN));
    TRY(look_up(migration, directory, PERSON_BY_EMAIL));
    TRY(look_up(migration, directory, PERSON_BY_ID));
    warn_of_census(migration->lab, &migration->census);
    if (migration->census.state_remedy)
        return lab_fail(migration->lab, SPARK_REFUSED,
                        "nothing was changed, since the directory does not say who is disabled; %s",
                        migration->census.state_remedy);
    return refuse_strangers(migration);
}

/* The setting itself changes in the transaction, where the journal sees it. */
static spark_status ask_future_directory(struct migration *migration, const char *type)
{
    spark_lab *lab = migration->lab;
    AUTO_BUFFER(present);

    buffer_add(&present, lab_setting(lab, "directory.type"));
    TRY(buffer_check(&present, &lab->error));
    TRY(settings_set(lab->settings, "directory.type", type, &lab->error));

    spark_status status = ask_directory(migration);
    TRY(settings_set(lab->settings, "directory.type", present.data, &lab->error));
    return status;
}

static const struct person *person_of(const struct migration *migration, const struct match *match)
{
    return match->position < 0 ? NULL : &migration->census.people.items[match->position];
}

/* Where names are missing or alike, only a person can tell. */
static spark_status confirm(const struct migration *migration)
{
    spark_lab *lab = migration->lab;
    size_t count = 0;

    EACH (match, &migration->matches) {
        const struct person *person = person_of(migration, match);
        if (match->key == PERSON_BY_ID)
            continue;
        count += person != NULL;
        if (person)
            lab_note(lab, "%s (%s, uid %" PRId64 ") is %s (%s, uid %" PRId64 ")", match->login,
                     *match->name ? match->name : "no name", match->uid, person->login,
                     person->name, person->uid);
        else
            lab_warn(lab, "%s stays a local user: the directory has %s for '%s'", match->login,
                     person_shortfall(match->position), match->wanted);
    }
    if (!count || lab->asked.yes || lab->asked.dry_run ||
        lab_confirm(
            lab,
            "Give each person of the directory the files and rights of the user matched above?"))
        return SPARK_OK;
    return lab_fail(
        lab, SPARK_REFUSED,
        "nothing was changed; check the matches, mend them with --match and --except, and confirm with --yes");
}

static spark_status record_matches(struct migration *migration)
{
    spark_lab *lab = migration->lab;
    bool reown = option_flag(migration->options, "reown");

    EACH (match, &migration->matches)
        if (person_of(migration, match))
            TRY(person_link(lab, person_of(migration, match), match->user_id));
    TRY(people_rename(lab, &migration->census));
    EACH (match, &migration->matches) {
        const struct person *person = person_of(migration, match);
        spark_status status =
            reown && person ? reown_begin(lab, match->user_id, person->uid, person->gid) : SPARK_OK;
        /* One user's obstacle does not hold the others back. */
        if (status == SPARK_REFUSED)
            effects_add_failure(&lab->effects, &lab->error);
        else
            TRY(status);
    }
    TRY(people_refresh(lab, &migration->census, NULL));
    return reown ? reown_finish(lab) : SPARK_OK;
}

spark_status cmd_directory_migrate(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(migration_free) struct migration migration = {.lab = lab, .options = options};
    const char *type = option_text(options, "to");

    if (!type && !lab_has_directory(lab))
        return lab_fail(lab, SPARK_INVALID,
                        "say which kind of directory with --to ldap or --to ad");
    TRY(read_request(&migration));
    TRY(type ? ask_future_directory(&migration, type) : ask_directory(&migration));
    TRY(confirm(&migration));
    if (type) {
        TRY(change_start(lab));
        TRY(cmd_config_set(lab, &(struct spark_request){.operands = (const char *const[]){
                                                            "directory.type", type, NULL}}));
    }
    TRY(answer_start(lab, migration.version, &migration.census));
    return record_matches(&migration);
}
