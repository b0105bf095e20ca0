#include "import/roster_layout.h"

#include <strings.h>

#include "import/roster_words.h"

static const struct vocabulary vocabulary = {.headings = roster_headings};

const char *roster_cell(const struct table *table, const struct table_row *row, size_t column)
{
    const char *text = table_value(table, row, column);

    return text + (*text == '#' || *text == '\'');
}

static const char *title(const struct roster_layout *layout, size_t column)
{
    return table_text(layout->table, layout->header, column);
}

/* The leftmost column with the best heading of this meaning, and the next that is as good. */
static size_t find_column(const struct roster_layout *layout, unsigned meaning, size_t *rival)
{
    const struct heading *best = NULL;
    size_t column = NO_COLUMN;
    size_t second = NO_COLUMN;

    for (size_t n = 0; n < layout->header->filled; n++) {
        const struct heading *heading =
            heading_find(&vocabulary, table_nth(layout->table, layout->header, n));
        if (!heading || heading->meaning != meaning)
            continue;
        if (!best || heading < best) {
            best = heading;
            column = table_nth_column(layout->table, layout->header, n);
            second = NO_COLUMN;
        } else if (heading == best && second == NO_COLUMN) {
            second = table_nth_column(layout->table, layout->header, n);
        }
    }
    if (rival)
        *rival = second;
    return column;
}

/* What the values of a column are like. */
struct census {
    size_t filled, logins, own_mail, mail, ids;
};

static struct census take_census(const struct roster_layout *layout, size_t column,
                                 const char *domains)
{
    struct census census = {0};
    char login[LOGIN_SIZE];
    struct error ignored;

    EACH_ROW_BELOW (row, layout->table, layout->header) {
        const char *text = roster_cell(layout->table, row, column);
        if (!*text)
            continue;
        census.filled++;
        if (strchr(text, '@')) {
            census.mail++;
            census.own_mail += mail_is_within(text, domains);
        } else if (looks_like_id(text)) {
            census.ids++;
        } else {
            census.logins += login_parse(text, login, &ignored) == SPARK_OK;
        }
    }
    return census;
}

static bool columns_disagree(const struct roster_layout *layout, size_t a, size_t b)
{
    EACH_ROW_BELOW (row, layout->table, layout->header) {
        const char *left = roster_cell(layout->table, row, a);
        const char *right = roster_cell(layout->table, row, b);
        if (*left && *right && strcasecmp(left, right) != 0)
            return true;
    }
    return false;
}

static spark_status settle_rivals(const struct roster_layout *layout, const char *domains,
                                  size_t *column, size_t rival, struct error *error)
{
    if (rival == NO_COLUMN)
        return SPARK_OK;

    struct census first = take_census(layout, *column, domains);
    struct census second = take_census(layout, rival, domains);
    bool disagree = columns_disagree(layout, *column, rival);
    bool domain_tells = first.mail && second.mail && !first.own_mail != !second.own_mail;
    if (disagree && !domain_tells)
        return fail(error, BAD_FILE,
                    "the columns '%s' and '%s' could both name people; choose one with --column",
                    title(layout, *column), title(layout, rival));
    if (disagree ? second.own_mail > 0 : second.filled > first.filled)
        *column = rival;
    return SPARK_OK;
}

static spark_status choose_key(const struct roster_options *options, struct roster_layout *layout,
                               struct error *error)
{
    const char *domains = options->email_domains;
    size_t either = find_column(layout, MEANS_LOGIN_OR_ID, NULL);
    bool can_use_ids = options->map || options->can_find_student_ids;
    size_t rival;

    layout->login = find_column(layout, MEANS_LOGIN, &rival);
    TRY(settle_rivals(layout, domains, &layout->login, rival, error));
    layout->key = layout->login;
    if (take_census(layout, layout->login, domains).filled)
        return SPARK_OK;

    layout->email = find_column(layout, MEANS_EMAIL, &rival);
    TRY(settle_rivals(layout, domains, &layout->email, rival, error));

    struct census mail = take_census(layout, layout->email, domains);
    struct census other = take_census(layout, either, domains);
    bool mail_serves = mail.own_mail || (mail.mail && options->can_find_emails);
    bool ids_serve = can_use_ids && layout->id != NO_COLUMN;
    bool other_serves = (other.logins + other.mail) * 2 > other.filled;
    if (!mail_serves && ids_serve && (options->map || !other_serves))
        layout->key = layout->id;
    else if (!mail_serves && other_serves)
        layout->key = layout->login = either;
    else if (layout->email != NO_COLUMN)
        layout->key = layout->email;
    if (layout->id == layout->login)
        layout->id = NO_COLUMN;
    return layout->key == NO_COLUMN ? roster_layout_refuse(layout, options, error) : SPARK_OK;
}

static spark_status take_named_key(const struct roster_options *options,
                                   struct roster_layout *layout, struct error *error)
{
    for (size_t n = layout->header->filled; n-- > 0;) {
        const char *text = table_nth(layout->table, layout->header, n);
        bool has_exact = streq(title(layout, layout->key), options->column);
        if (streq(text, options->column) || (!has_exact && same_word(text, options->column)))
            layout->key = table_nth_column(layout->table, layout->header, n);
    }

    const struct heading *heading = heading_find(&vocabulary, title(layout, layout->key));
    struct census census = take_census(layout, layout->key, NULL);
    bool titled_id = heading && (heading->meaning == MEANS_ID ||
                                 (heading->meaning == MEANS_LOGIN_OR_ID && options->map));
    bool can_use_ids = options->map || options->can_find_student_ids;
    if (can_use_ids && !census.mail && (titled_id || (!heading && census.ids > census.logins)))
        layout->id = layout->key;
    else
        layout->login = layout->key;
    if (layout->id == layout->login)
        layout->id = NO_COLUMN;
    return layout->key == NO_COLUMN ? roster_layout_refuse(layout, options, error) : SPARK_OK;
}

/* Gives the first status that tells of enrolment; else whether any tells of a submission. */
static enum standing first_standing(const struct roster_layout *layout, size_t column)
{
    enum standing found = STANDING_ENROLLED; /* as a blank does */

    EACH_ROW_BELOW (row, layout->table, layout->header) {
        const char *text = table_value(layout->table, row, column);
        enum standing standing = standing_of(text);
        if (standing == STANDING_ENROLLED || standing == STANDING_LEFT)
            return standing;
        if (*text && found != STANDING_OF_WORK)
            found = standing;
    }
    return found;
}

/* An example of the column's unknown values if most rows have one, or else NULL. */
static const char *prevailing_unknown(const struct roster_layout *layout, size_t column)
{
    const char *example = NULL;
    size_t unknown = 0;
    size_t rows = 0;

    EACH_ROW_BELOW (row, layout->table, layout->header) {
        const char *text = table_value(layout->table, row, column);
        if (table_row_is_decoration(layout->table, layout->header, row, layout->key))
            continue;
        rows++;
        if (*text && standing_of(text) == STANDING_UNKNOWN && !unknown++)
            example = text;
    }
    return unknown * 2 > rows ? example : NULL;
}

bool roster_column_is_other(const struct roster_layout *layout, size_t column)
{
    for (size_t i = 0; i < layout->status_count; i++)
        if (layout->statuses[i].column == column)
            return false;
    return column != layout->login && column != layout->email && column != layout->id &&
           column != layout->name && column != layout->first_name && column != layout->last_name;
}

/*
 * Letters, digits, yes and no mean too many things. So it takes a word such as "Withdrawn", or a
 * registrar's codes for both staying and leaving.
 */
static void find_statuses_by_value(struct roster_layout *layout)
{
    enum {
        SAYS_LEFT = 1,
        CODE_LEFT = 2,
        CODE_ENROLLED = 4,
        SOMETHING_ELSE = 8,
    };
    unsigned char seen[TABLE_COLUMN_LIMIT] = {0};

    EACH_ROW_BELOW (row, layout->table, layout->header) {
        if (table_row_is_decoration(layout->table, layout->header, row, layout->key))
            continue;
        for (size_t n = 0; n < row->filled; n++) {
            size_t column = table_nth_column(layout->table, row, n);
            const char *text = table_nth(layout->table, row, n);
            if (seen[column] & SOMETHING_ELSE)
                continue;
            if (says_left(text))
                seen[column] |= SAYS_LEFT;
            else if (word_matches(text, "d w dd dw wd wl"))
                seen[column] |= CODE_LEFT;
            else if (word_matches(text, "e re rw au enrol* registered* active"))
                seen[column] |= CODE_ENROLLED;
            else if (*table_value(layout->table, row, column) &&
                     (standing_of(text) != STANDING_ENROLLED || word_matches(text, "1")))
                seen[column] |= SOMETHING_ELSE;
        }
    }
    for (size_t column = 0; column < TABLE_COLUMN_LIMIT; column++)
        if (!(seen[column] & SOMETHING_ELSE) &&
            (seen[column] & SAYS_LEFT || seen[column] == (CODE_LEFT | CODE_ENROLLED)))
            layout->contents[column] = ONLY_STATUSES;
}

/* Two letters may be someone's initials, so at least half of a column must be known codes. */
static void find_mixed_statuses(struct roster_layout *layout)
{
    bool has_enrolled_code[TABLE_COLUMN_LIMIT] = {0};
    int code_lead[TABLE_COLUMN_LIMIT] = {0};

    EACH_ROW_BELOW (row, layout->table, layout->header) {
        if (table_row_is_decoration(layout->table, layout->header, row, layout->key))
            continue;
        for (size_t n = 0; n < row->filled; n++) {
            size_t column = table_nth_column(layout->table, row, n);
            char key[WORD_KEY_SIZE];
            word_key(table_nth(layout->table, row, n), key);
            has_enrolled_code[column] |= key_matches(key, "re rw");
            code_lead[column] += key_matches(key, "re rw au dd dw wd wl") ? 1 : -1;
            if (key_matches(key, "enrolled* registered* webregistered active"))
                layout->contents[column] = SOME_STATUS_WORDS;
        }
    }
    for (size_t column = 0; column < TABLE_COLUMN_LIMIT; column++)
        if (has_enrolled_code[column] && code_lead[column] >= 0)
            layout->contents[column] = MOSTLY_STATUS_CODES;
}

spark_status roster_layout_find_statuses(struct roster_layout *layout, strings *notes,
                                         struct error *error)
{
    bool has_enrolment = find_column(layout, MEANS_ENROLMENT, NULL) != NO_COLUMN;

    for (size_t n = 0; n < layout->header->filled; n++) {
        const char *text = table_nth(layout->table, layout->header, n);
        const struct heading *heading = heading_find(&vocabulary, text);
        size_t column = table_nth_column(layout->table, layout->header, n);
        if (!heading || heading->meaning < MEANS_ENROLMENT)
            continue;
        enum standing kind = first_standing(layout, column);
        const char *unknown =
            heading->meaning == MEANS_LEFT ? NULL : prevailing_unknown(layout, column);
        if (heading->meaning == MEANS_SOME_STATUS &&
            (kind == STANDING_UNKNOWN || kind == STANDING_OF_WORK || (unknown && has_enrolment))) {
            if (!has_enrolment && kind == STANDING_UNKNOWN)
                TRY(strings_addf(notes, error,
                                 "line %zu: the column '%s' is ignored, as it has no known status",
                                 layout->header->line, text));
            continue;
        }
        if (unknown)
            return fail(
                error, BAD_FILE,
                "most rows have an unknown status under '%.60s', such as '%.60s'; change those"
                " who are in the class to 'enrolled', or delete the column",
                text, unknown);
        if (layout->status_count == ARRAY_SIZE(layout->statuses))
            return fail(error, BAD_FILE, "it has over four status columns; delete some");
        layout->statuses[layout->status_count++] =
            (struct status_column){column, heading->meaning == MEANS_LEFT};
    }
    find_mixed_statuses(layout);
    find_statuses_by_value(layout);
    return SPARK_OK;
}

spark_status roster_layout_find(const struct roster_options *options, struct roster_layout *layout,
                                struct error *error)
{
    size_t either = find_column(layout, MEANS_LOGIN_OR_ID, NULL);
    struct census census = take_census(layout, either, NULL);

    layout->key = layout->login = NO_COLUMN;
    layout->email = find_column(layout, MEANS_EMAIL, NULL);
    layout->id = find_column(layout, MEANS_ID, NULL);
    if (layout->id == NO_COLUMN
            ? census.ids || options->map
            : census.ids && word_matches(title(layout, layout->id), "id sourcedid"))
        layout->id = either;
    layout->name = find_column(layout, MEANS_NAME, NULL);
    layout->first_name = find_column(layout, MEANS_FIRST_NAME, NULL);
    layout->last_name = find_column(layout, MEANS_LAST_NAME, NULL);
    layout->role = find_column(layout, MEANS_ROLE, NULL);
    return options->column ? take_named_key(options, layout, error)
                           : choose_key(options, layout, error);
}

/* A row of records may hold a password, so only a row with a known heading is ever shown. */
static const struct table_row *showable_header(const struct table *table)
{
    const struct table_row *header = table_find_header(table, &vocabulary);

    for (size_t i = 0; !header && i < table->rows.count && i < TABLE_TITLE_LIMIT; i++) {
        const struct table_row *row = &table->rows.items[i];
        for (size_t n = 0; n < row->filled; n++)
            if (word_matches(table_nth(table, row, n),
                             "name *firstname *lastname fullname surname"))
                header = row;
    }
    return header;
}

spark_status roster_layout_refuse(const struct roster_layout *layout,
                                  const struct roster_options *options, struct error *error)
{
    const struct table_row *header =
        layout->header ? layout->header : showable_header(layout->table);
    AUTO_BUFFER(found);

    for (size_t n = 0; header && n < header->filled && found.length < 1000; n++)
        buffer_printf(&found, "%s'%.60s'", n ? ", " : " among ",
                      table_nth(layout->table, header, n));
    TRY(buffer_check(&found, error));
    if (options->column)
        return fail(error, BAD_FILE, "there is no column '%s'%s; name the column by its header",
                    options->column, buffer_text(&found));
    return fail(
        error, BAD_FILE,
        "no column of logins or mail addresses is recognised%s; name its header with --column, or give --map a table of student ids and logins",
        buffer_text(&found));
}
