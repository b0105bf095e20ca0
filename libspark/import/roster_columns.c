#include "import/roster_columns.h"

#include <strings.h>

#include "base/key_text.h"

const char *roster_cell(const struct table *table, const struct table_row *row, size_t column)
{
    const char *text = table_value(table, row, column);

    return text + (*text == '#' || *text == '\'');
}

static const char *title(const struct roster_columns *columns, size_t column)
{
    return table_text(columns->table, columns->header, column);
}

/* The leftmost column with the best header of this meaning, and the next that is as good. */
static size_t find_column(const struct roster_columns *columns, enum roster_meaning meaning,
                          size_t *rival)
{
    size_t best = SIZE_MAX;
    size_t column = NO_COLUMN;
    size_t second = NO_COLUMN;

    for (size_t n = 0, rank; n < columns->header->filled; n++) {
        const char *text = table_nth(columns->table, columns->header, n);

        if (roster_header_meaning(columns->layout, text, &rank) != meaning)
            continue;
        if (rank < best) {
            best = rank;
            column = table_nth_column(columns->table, columns->header, n);
            second = NO_COLUMN;
        } else if (rank == best && second == NO_COLUMN) {
            second = table_nth_column(columns->table, columns->header, n);
        }
    }
    if (rival)
        *rival = second;
    return column;
}

static enum roster_meaning meaning_of(const struct roster_columns *columns, size_t column)
{
    return roster_header_meaning(columns->layout, title(columns, column), &(size_t){0});
}

/* What the values of a column are like. */
struct tally {
    size_t filled, logins, own_mail, mail, ids;
};

static struct tally tally_column(const struct roster_columns *columns, size_t column,
                                 const char *domains)
{
    struct tally tally = {0};
    char login[LOGIN_SIZE];
    struct error ignored;

    EACH_ROW_BELOW (row, columns->table, columns->header) {
        const char *text = roster_cell(columns->table, row, column);
        if (!*text)
            continue;
        tally.filled++;
        if (strchr(text, '@')) {
            tally.mail++;
            tally.own_mail += mail_is_within(text, domains);
        } else if (looks_like_id(text)) {
            tally.ids++;
        } else {
            tally.logins += login_parse(text, login, &ignored) == SPARK_OK;
        }
    }
    return tally;
}

static bool columns_disagree(const struct roster_columns *columns, size_t a, size_t b)
{
    EACH_ROW_BELOW (row, columns->table, columns->header) {
        const char *left = roster_cell(columns->table, row, a);
        const char *right = roster_cell(columns->table, row, b);
        if (*left && *right && strcasecmp(left, right) != 0)
            return true;
    }
    return false;
}

static spark_status choose_between(const struct roster_columns *columns, const char *domains,
                                   size_t *column, size_t rival, struct error *error)
{
    if (rival == NO_COLUMN)
        return SPARK_OK;

    struct tally first = tally_column(columns, *column, domains);
    struct tally second = tally_column(columns, rival, domains);
    bool disagree = columns_disagree(columns, *column, rival);
    bool domain_tells = first.mail && second.mail && !first.own_mail != !second.own_mail;
    if (disagree && !domain_tells)
        return fail(error, BAD_FILE,
                    "the columns '%s' and '%s' could both name people; choose one with --column",
                    title(columns, *column), title(columns, rival));
    if (disagree ? second.own_mail > 0 : second.filled > first.filled)
        *column = rival;
    return SPARK_OK;
}

static spark_status choose_key(const struct roster_options *options, struct roster_columns *columns,
                               struct error *error)
{
    const char *domains = options->email_domains;
    size_t either = find_column(columns, MEANS_LOGIN_OR_ID, NULL);
    bool can_use_ids = options->map || options->can_find_student_ids;
    size_t rival;

    columns->login = find_column(columns, MEANS_LOGIN, &rival);
    TRY(choose_between(columns, domains, &columns->login, rival, error));
    columns->key = columns->login;
    if (tally_column(columns, columns->login, domains).filled)
        return SPARK_OK;

    columns->email = find_column(columns, MEANS_EMAIL, &rival);
    TRY(choose_between(columns, domains, &columns->email, rival, error));

    struct tally mail = tally_column(columns, columns->email, domains);
    struct tally other = tally_column(columns, either, domains);
    bool mail_serves = mail.own_mail || (mail.mail && options->can_find_emails);
    bool ids_serve = can_use_ids && columns->id != NO_COLUMN;
    bool other_serves = (other.logins + other.mail) * 2 > other.filled;
    if (!mail_serves && ids_serve && (options->map || !other_serves))
        columns->key = columns->id;
    else if (!mail_serves && other_serves)
        columns->key = columns->login = either;
    else if (columns->email != NO_COLUMN)
        columns->key = columns->email;
    if (columns->id == columns->login)
        columns->id = NO_COLUMN;
    return columns->key == NO_COLUMN ? roster_columns_refuse(columns, options, error) : SPARK_OK;
}

static spark_status take_named_key(const struct roster_options *options,
                                   struct roster_columns *columns, struct error *error)
{
    for (size_t n = columns->header->filled; n-- > 0;) {
        const char *text = table_nth(columns->table, columns->header, n);
        bool has_exact = streq(title(columns, columns->key), options->column);
        if (streq(text, options->column) || (!has_exact && same_word(text, options->column)))
            columns->key = table_nth_column(columns->table, columns->header, n);
    }

    enum roster_meaning meaning = meaning_of(columns, columns->key);
    struct tally tally = tally_column(columns, columns->key, NULL);
    bool titled_id = meaning == MEANS_ID || (meaning == MEANS_LOGIN_OR_ID && options->map);
    bool can_use_ids = options->map || options->can_find_student_ids;
    if (can_use_ids && !tally.mail &&
        (titled_id || (meaning == MEANING_COUNT && tally.ids > tally.logins)))
        columns->id = columns->key;
    else
        columns->login = columns->key;
    if (columns->id == columns->login)
        columns->id = NO_COLUMN;
    return columns->key == NO_COLUMN ? roster_columns_refuse(columns, options, error) : SPARK_OK;
}

enum standing roster_standing(const struct roster_columns *columns, const char *status)
{
    if (roster_value_is(status, columns->layout->enrolled))
        return STANDING_ENROLLED;
    return roster_value_is(status, columns->layout->dropped) ? STANDING_LEFT : standing_of(status);
}

/* Gives the first status that tells of enrolment; else whether any tells of a submission. */
static enum standing first_standing(const struct roster_columns *columns, size_t column)
{
    enum standing found = STANDING_ENROLLED; /* as a blank does */

    EACH_ROW_BELOW (row, columns->table, columns->header) {
        const char *text = table_value(columns->table, row, column);
        enum standing standing = roster_standing(columns, text);
        if (standing == STANDING_ENROLLED || standing == STANDING_LEFT)
            return standing;
        if (*text && found != STANDING_OF_WORK)
            found = standing;
    }
    return found;
}

/* An example of the column's unknown values if most rows have one, or else NULL. */
static const char *prevailing_unknown(const struct roster_columns *columns, size_t column)
{
    const char *example = NULL;
    size_t unknown = 0;
    size_t rows = 0;

    EACH_ROW_BELOW (row, columns->table, columns->header) {
        const char *text = table_value(columns->table, row, column);
        if (table_row_is_decoration(columns->table, columns->header, row, columns->key))
            continue;
        rows++;
        if (*text && roster_standing(columns, text) == STANDING_UNKNOWN && !unknown++)
            example = text;
    }
    return unknown * 2 > rows ? example : NULL;
}

bool roster_column_is_other(const struct roster_columns *columns, size_t column)
{
    for (size_t i = 0; i < columns->status_count; i++)
        if (columns->statuses[i].column == column)
            return false;
    return columns->contents[column] != SSH_KEYS && column != columns->login &&
           column != columns->email && column != columns->id && column != columns->name &&
           column != columns->first_name && column != columns->last_name;
}

/*
 * Letters, digits, yes and no mean too many things. So it takes a word such as "Withdrawn", or a
 * registrar's codes for both staying and leaving.
 */
static void find_statuses_by_value(struct roster_columns *columns)
{
    enum {
        SAYS_LEFT = 1,
        CODE_LEFT = 2,
        CODE_ENROLLED = 4,
        SOMETHING_ELSE = 8,
    };
    unsigned char seen[TABLE_COLUMN_LIMIT] = {0};

    EACH_ROW_BELOW (row, columns->table, columns->header) {
        if (table_row_is_decoration(columns->table, columns->header, row, columns->key))
            continue;
        for (size_t n = 0; n < row->filled; n++) {
            size_t column = table_nth_column(columns->table, row, n);
            const char *text = table_nth(columns->table, row, n);
            if (seen[column] & SOMETHING_ELSE)
                continue;
            if (says_left(text))
                seen[column] |= SAYS_LEFT;
            else if (word_matches(text, "d w dd dw wd wl"))
                seen[column] |= CODE_LEFT;
            else if (word_matches(text, "e re rw au enrol* registered* active"))
                seen[column] |= CODE_ENROLLED;
            else if (*table_value(columns->table, row, column) &&
                     (standing_of(text) != STANDING_ENROLLED || word_matches(text, "1")))
                seen[column] |= SOMETHING_ELSE;
        }
    }
    for (size_t column = 0; column < TABLE_COLUMN_LIMIT; column++)
        if (!(seen[column] & SOMETHING_ELSE) &&
            (seen[column] & SAYS_LEFT || seen[column] == (CODE_LEFT | CODE_ENROLLED)))
            columns->contents[column] = ONLY_STATUSES;
}

/* Two letters may be someone's initials, so at least half of a column must be known codes. */
static void find_mixed_statuses(struct roster_columns *columns)
{
    bool has_enrolled_code[TABLE_COLUMN_LIMIT] = {0};
    int code_lead[TABLE_COLUMN_LIMIT] = {0};

    EACH_ROW_BELOW (row, columns->table, columns->header) {
        if (table_row_is_decoration(columns->table, columns->header, row, columns->key))
            continue;
        for (size_t n = 0; n < row->filled; n++) {
            size_t column = table_nth_column(columns->table, row, n);
            char key[WORD_KEY_SIZE];
            word_key(table_nth(columns->table, row, n), key);
            has_enrolled_code[column] |= key_matches(key, "re rw");
            code_lead[column] += key_matches(key, "re rw au dd dw wd wl") ? 1 : -1;
            if (key_matches(key, "enrolled* registered* webregistered active"))
                columns->contents[column] = SOME_STATUS_WORDS;
        }
    }
    for (size_t column = 0; column < TABLE_COLUMN_LIMIT; column++)
        if (has_enrolled_code[column] && code_lead[column] >= 0)
            columns->contents[column] = MOSTLY_STATUS_CODES;
}

/* Whether the column has keys, and in `mostly` whether they are at least half of what it has. */
static bool has_keys(const struct roster_columns *columns, size_t column, bool *mostly)
{
    size_t keys = 0;
    size_t others = 0;

    EACH_ROW_BELOW (row, columns->table, columns->header) {
        const char *text = table_value(columns->table, row, column);
        if (looks_like_key(text))
            keys++;
        else if (*text && !word_matches(text, "no none"))
            others++;
    }
    *mostly = keys >= others;
    return keys;
}

/*
 * A form's question may be worded in any way, so without a header for keys the values tell. But a
 * key among remarks, or in one of two such columns, may be anybody's.
 */
static spark_status find_keys(struct roster_columns *columns, strings *notes, struct error *error)
{
    AUTO_INTEGERS(unnamed);
    bool is_named = false;
    size_t found = NO_COLUMN;
    size_t count = 0;

    for (size_t n = 0; n < columns->header->filled; n++) {
        size_t column = table_nth_column(columns->table, columns->header, n);
        bool mostly;
        if (word_matches(title(columns, column),
                         "sshkey sshkeys sshpublickey* sshpubkey* publicsshkey*")) {
            columns->contents[column] = SSH_KEYS;
            is_named = true;
        } else if (roster_column_is_other(columns, column) && has_keys(columns, column, &mostly)) {
            TRY(integers_add(&unnamed, (int64_t)column, error));
            found = mostly ? column : found;
            count += mostly;
        }
    }
    EACH (column, &unnamed) {
        if (!is_named && count == 1 && (size_t)*column == found)
            columns->contents[found] = SSH_KEYS;
        else
            TRY(strings_addf(
                notes, error,
                "line %zu: the keys under '%.60s' are ignored; if they are these people's own, name that column 'SSH key'",
                columns->header->line, title(columns, (size_t)*column)));
    }
    return SPARK_OK;
}

spark_status roster_columns_find_statuses(struct roster_columns *columns, strings *notes,
                                          struct error *error)
{
    bool has_enrolment = find_column(columns, MEANS_ENROLMENT, NULL) != NO_COLUMN;

    for (size_t n = 0; n < columns->header->filled; n++) {
        const char *text = table_nth(columns->table, columns->header, n);
        size_t column = table_nth_column(columns->table, columns->header, n);
        enum roster_meaning meaning = meaning_of(columns, column);
        if (meaning < MEANS_ENROLMENT || meaning == MEANING_COUNT)
            continue;
        enum standing kind = first_standing(columns, column);
        const char *unknown = meaning == MEANS_LEFT ? NULL : prevailing_unknown(columns, column);
        if (meaning == MEANS_SOME_STATUS &&
            (kind == STANDING_UNKNOWN || kind == STANDING_OF_WORK || (unknown && has_enrolment))) {
            if (!has_enrolment && kind == STANDING_UNKNOWN)
                TRY(strings_addf(notes, error,
                                 "line %zu: the column '%s' is ignored, as it has no known status",
                                 columns->header->line, text));
            continue;
        }
        if (unknown)
            return fail(
                error, BAD_FILE,
                "most rows have an unknown status under '%.60s', such as '%.60s'; change those"
                " who are in the class to 'enrolled', or delete the column",
                text, unknown);
        if (columns->status_count == ARRAY_SIZE(columns->statuses))
            return fail(error, BAD_FILE, "it has over four status columns; delete some");
        columns->statuses[columns->status_count++] =
            (struct status_column){column, meaning == MEANS_LEFT};
    }
    find_mixed_statuses(columns);
    find_statuses_by_value(columns);
    return find_keys(columns, notes, error);
}

spark_status roster_columns_find(const struct roster_options *options,
                                 struct roster_columns *columns, struct error *error)
{
    columns->layout = roster_layout_of(columns->table, columns->header);

    size_t either = find_column(columns, MEANS_LOGIN_OR_ID, NULL);
    struct tally tally = tally_column(columns, either, NULL);

    columns->key = columns->login = NO_COLUMN;
    columns->email = find_column(columns, MEANS_EMAIL, NULL);
    columns->id = find_column(columns, MEANS_ID, NULL);
    if (columns->id == NO_COLUMN
            ? tally.ids || options->map
            : tally.ids && word_matches(title(columns, columns->id), "id sourcedid"))
        columns->id = either;
    columns->name = find_column(columns, MEANS_NAME, NULL);
    columns->first_name = find_column(columns, MEANS_FIRST_NAME, NULL);
    columns->last_name = find_column(columns, MEANS_LAST_NAME, NULL);
    columns->role = find_column(columns, MEANS_ROLE, NULL);
    return options->column ? take_named_key(options, columns, error)
                           : choose_key(options, columns, error);
}

/* A row of records may hold a password, so only a row with a known heading is ever shown. */
static const struct table_row *showable_header(const struct table *table)
{
    const struct table_row *header = table_find_header(table, &roster_vocabulary);

    for (size_t i = 0; !header && i < table->rows.count && i < TABLE_TITLE_LIMIT; i++) {
        const struct table_row *row = &table->rows.items[i];
        for (size_t n = 0; n < row->filled; n++)
            if (word_matches(table_nth(table, row, n),
                             "name *firstname *lastname fullname surname"))
                header = row;
    }
    return header;
}

spark_status roster_columns_refuse(const struct roster_columns *columns,
                                   const struct roster_options *options, struct error *error)
{
    const struct table_row *header =
        columns->header ? columns->header : showable_header(columns->table);
    AUTO_BUFFER(found);

    for (size_t n = 0; header && n < header->filled && found.length < 1000; n++)
        buffer_printf(&found, "%s'%.60s'", n ? ", " : " among ",
                      table_nth(columns->table, header, n));
    TRY(buffer_check(&found, error));
    if (options->column)
        return fail(error, BAD_FILE, "there is no column '%s'%s; name the column by its header",
                    options->column, buffer_text(&found));
    return fail(
        error, BAD_FILE,
        "no column of logins or mail addresses is recognised%s; name its header with --column, or give --map a table of student ids and logins",
        buffer_text(&found));
}
