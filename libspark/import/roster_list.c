/* A roster without a header: a login or a mail address on each line, or pasted from a mail. */
#include <ctype.h>

#include "base/text.h"
#include "import/roster_columns.h"

enum {
    PERSON_COLUMN,
    STATUS_COLUMN
};

struct list {
    struct table *table;
    strings *notes;
    size_t line;
    bool is_one_line;
    bool blank_follows;
    bool unsure;
};

static void cut_comment(char *line)
{
    char *at = strchr(line, '#');

    while (at && at != line && at[-1] != ' ' && at[-1] != '\t')
        at = strchr(at + 1, '#');
    if (at)
        *at = '\0';
}

static spark_status add_item(strings *items, char *text, struct error *error)
{
    size_t length = strlen(text_trim(text));

    if (length >= 2 && text[0] == '"' && text[length - 1] == '"') {
        text[length - 1] = '\0';
        text = text_trim(text + 1);
    }
    /* Addresses alone may stand between spaces. */
    if (strchr(text, '@') != strrchr(text, '@') && !strchr(text, '<'))
        return strings_split(items, text, " ", error);
    return *text ? strings_add(items, text, error) : SPARK_OK;
}

static spark_status split_items(char *line, strings *items, struct error *error)
{
    bool quoted = false;

    for (char *at = line; *at; at++) {
        quoted ^= *at == '"';
        if (!quoted && strchr(",;\t|", *at)) {
            *at = '\0';
            TRY(add_item(items, line, error));
            line = at + 1;
        }
    }
    return add_item(items, line, error);
}

static spark_status add_person(struct list *list, const char *person, const char *status,
                               struct error *error)
{
    TRY(table_add_cell(list->table, PERSON_COLUMN, person, strlen(person), error));
    TRY(table_add_cell(list->table, STATUS_COLUMN, status, strlen(status), error));
    return table_end_row(list->table, list->line, 0, error);
}

static bool has_case(const char *text, int (*is_case)(int))
{
    for (; *text; text++)
        if (is_case((unsigned char)*text))
            return true;
    return false;
}

/* Addresses explain themselves. Other items side by side may be names, and are not guessed at. */
static spark_status add_several(struct list *list, const strings *items, struct error *error)
{
    const char *status = "";
    size_t addresses = 0;
    size_t mailboxes = 0;
    bool all_logins = list->is_one_line;

    EACH (item, items) {
        addresses += strchr(*item, '@') != NULL;
        mailboxes += strchr(*item, '<') != NULL;
        all_logins &= !has_case(*item, isupper) && !strchr(*item, ' ');
        if (strlen(*item) > 2 &&
            (hints_at_leaving(*item) || word_matches(*item, "drop* withdr*")) &&
            !strchr(*item, '@'))
            status = *item;
    }
    all_logins &= !addresses && !hints_at_leaving(status);
    list->unsure |= !all_logins && addresses != 1 && addresses != items->count && !mailboxes;
    EACH (item, items)
        if (all_logins || strchr(*item, '@'))
            TRY(add_person(list, *item, addresses == 1 ? status : "", error));
    return SPARK_OK;
}

static bool is_title(const struct list *list, const char *text)
{
    if (list->table->rows.count || strchr(text, '@') || !text_is_plain(text) || says_left(text))
        return false;
    return text[strlen(text) - 1] == ':' ||
           (strchr(text, ' ') && isupper((unsigned char)*text) && has_case(text, isdigit)) ||
           word_matches(text, "students members users people participants *roster *classlist");
}

static spark_status note_title(struct list *list, struct error *error)
{
    return strings_addf(list->notes, error, "line %zu: it is taken for a title", list->line);
}

static spark_status add_line(struct list *list, char *line, struct error *error)
{
    AUTO_STRINGS(items);

    cut_comment(text_trim(line));
    if (after_prefix(line, "- ") || after_prefix(line, "* "))
        line += 2;
    if (*line && list->blank_follows && is_title(list, line))
        return note_title(list, error);
    TRY(split_items(line, &items, error));
    if (items.count != 1)
        return items.count ? add_several(list, &items, error) : SPARK_OK;
    if (is_title(list, items.items[0]))
        return note_title(list, error);
    return add_person(list, items.items[0], "", error);
}

static spark_status read_text(struct list *list, const char *text, struct error *error)
{
    const char *first_end = strchrnul(text + strspn(text, "\n"), '\n');

    list->is_one_line = !first_end[strspn(first_end, " \t\n")];
    while (*text && !list->unsure) {
        size_t length = strcspn(text, "\n");
        AUTO_FREE char *line = strndup(text, length);
        if (!line)
            return fail_memory(error);
        list->line++;
        list->blank_follows = text[length] && text[length + 1] == '\n';
        TRY(add_line(list, line, error));
        text += length + (text[length] == '\n');
    }
    return SPARK_OK;
}

static spark_status read_sheet(struct list *list, const struct table *sheet, struct error *error)
{
    EACH (row, &sheet->rows) {
        AUTO_BUFFER(line);
        for (size_t n = 0; n < row->filled; n++)
            buffer_add_item(&line, "\t", table_nth(sheet, row, n));
        TRY(buffer_check(&line, error));
        list->line = row->line;
        TRY(add_line(list, line.data, error));
    }
    return SPARK_OK;
}

/* A site's own header, such as UNIKEY, over logins in lower case or over addresses. */
static bool starts_with_header(const struct table *table)
{
    const char *first = table->rows.count > 1 ? table_nth(table, table->rows.items, 0) : "@";
    bool all_lower = !has_case(first, islower) && has_case(first, isupper);
    bool all_mail = has_case(first, isupper) && table->rows.count > 2;

    for (size_t i = 1; i < table->rows.count; i++) {
        const char *text = table_nth(table, &table->rows.items[i], 0);
        all_lower &= !has_case(text, isupper);
        all_mail &= strchr(text, '@') != NULL;
    }
    return !strchr(first, '@') && (all_lower || all_mail || word_matches(first, "*name *names"));
}

/* z1234567 may well be a login, so it is an id only to someone who gave a map. */
static bool holds_only_ids(const struct table *table, bool has_map)
{
    EACH (row, &table->rows) {
        const char *text = table_nth(table, row, 0);
        if (strchr(text, '@') || !looks_like_id(text) || (!has_map && has_case(text, isalpha)))
            return false;
    }
    return true;
}

spark_status roster_list_read(const struct table_file *file, const struct roster_options *options,
                              struct table *list, struct roster_columns *columns, strings *notes,
                              struct error *error)
{
    struct list reading = {.table = list, .notes = notes};

    TRY(file->text.length ? read_text(&reading, file->text.data, error)
                          : read_sheet(&reading, columns->table, error));
    if (reading.unsure)
        return roster_columns_refuse(columns, options, error);
    if (starts_with_header(list))
        return fail(
            error, BAD_FILE,
            "line %zu may be a header or a login; name it with --column, or write it in lower case",
            list->rows.items[0].line);

    bool ids =
        (options->map || options->can_find_student_ids) && holds_only_ids(list, options->map);
    *columns = (struct roster_columns){
        .table = list,
        .layout = roster_layout_of(list, NULL),
        .key = PERSON_COLUMN,
        .login = ids ? NO_COLUMN : PERSON_COLUMN,
        .id = ids ? PERSON_COLUMN : NO_COLUMN,
        .email = NO_COLUMN,
        .name = NO_COLUMN,
        .first_name = NO_COLUMN,
        .last_name = NO_COLUMN,
        .role = NO_COLUMN,
        .statuses = {{STATUS_COLUMN, false}},
        .status_count = 1,
    };
    return SPARK_OK;
}
