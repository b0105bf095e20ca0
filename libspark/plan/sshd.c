#include "plan/sshd.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/text.h"
#include "steps/files.h"

#define BLANKS " \t\r"

enum {
    /* A host must not keep the controller busy, as with files that include each other. */
    FILE_LIMIT = 100,
    LINE_LIMIT = 5000,
};

struct reading {
    struct plan *plan;
    struct files folder;
    struct sshd_config config;
    int files;
};

bool sshd_line_sets(const struct sshd_line *line, const char *keyword)
{
    return strcasecmp(line->keyword, keyword) == 0;
}

static struct matches included_by(struct reading *reading, const char *word, bool is_in_match)
{
    struct plan *plan = reading->plan;
    const char *pattern = *word == '/' ? word : plan_text(plan, "/etc/ssh/%s", word);
    const char *names = after_prefix(pattern, SSHD_FOLDER "/");
    struct matches files = {0};

    if (!names || strchr(names, '/'))
        return fact_matches(plan, LOOK_TEXT, pattern);
    reading->config.includes_folder |= !is_in_match && fnmatch(names, OWN_SSHD_FILES, 0) == 0;
    EACH (file, &reading->folder)
        if (fnmatch(names, file->name, FNM_PERIOD) == 0 &&
            fnmatch(OWN_SSHD_FILES, file->name, 0) != 0)
            plan_append(plan, &files,
                        (struct match){plan_text(plan, SSHD_FOLDER "/%s", file->name), file->text});
    return files;
}

/* NOLINTNEXTLINE(misc-no-recursion): FILE_LIMIT bounds it */
static void read_file(struct reading *reading, struct match file, bool is_included_in_match)
{
    struct plan *plan = reading->plan;
    struct pieces lines = plan_lines(plan, reading->files++ < FILE_LIMIT ? file.text : "");
    bool is_in_match = is_included_in_match;

    EACH (text, &lines) {
        const char *start = *text + strspn(*text, BLANKS);
        size_t length = strcspn(start, BLANKS "=#");
        const char *value = start + length + strspn(start + length, BLANKS "=");
        if (!length || reading->config.lines.count == LINE_LIMIT)
            continue;

        struct sshd_line line = {file.path, plan_text(plan, "%.*s", (int)length, start),
                                 plan_text(plan, "%.*s", (int)strcspn(value, "#"), value),
                                 is_in_match};
        plan_append(plan, &reading->config.lines, line);
        if (sshd_line_sets(&line, "Match"))
            is_in_match =
                is_included_in_match || strcasecmp(word_at(plan, line.value, 0), "all") != 0;
        if (!sshd_line_sets(&line, "Include"))
            continue;

        struct pieces patterns = plan_words(plan, line.value, BLANKS "\"");
        EACH (pattern, &patterns) {
            struct matches files = reading->files < FILE_LIMIT
                                       ? included_by(reading, *pattern, is_in_match)
                                       : (struct matches){0};
            reading->files += !files.count;
            EACH (included, &files)
                read_file(reading, *included, is_in_match);
        }
    }
}

struct sshd_config fact_sshd_config(struct plan *plan)
{
    struct reading reading = {plan, .folder = fact_folder(plan, LOOK_TEXT, SSHD_FOLDER)};
    const char *text = fact_file(plan, SSHD_CONFIG).text;

    read_file(&reading, (struct match){SSHD_CONFIG, without_marked_lines(plan, text)}, false);
    return reading.config;
}

const char *const *sshd_settings_command(struct plan *plan, const char *account)
{
    return plan_words(plan, account ? plan_text(plan, "sshd -T -C user=%s", account) : "sshd -T",
                      " ")
        .items;
}

struct pieces sshd_values(struct plan *plan, const char *settings, const char *keyword)
{
    const char *start = plan_text(plan, "\n%s ", keyword);
    AUTO_BUFFER(values);

    for (const char *at = settings; (at = strcasestr(at, start));) {
        at += strlen(start);
        buffer_printf(&values, "%.*s ", (int)strcspn(at, "\n"), at);
    }

    struct pieces words = plan_words(plan, plan_keep(plan, &values), " ");
    words.count = words.count < LINE_LIMIT ? words.count : LINE_LIMIT;
    return words;
}

bool sshd_has(struct plan *plan, const char *settings, const char *keyword, const char *value)
{
    return streq(piece_at(sshd_values(plan, settings, keyword), 0), value);
}

bool sshd_takes_alone(struct plan *plan, const char *settings, const char *methods)
{
    struct pieces lists = sshd_values(plan, settings, "AuthenticationMethods");

    EACH (list, &lists)
        if (streq(*list, "any") || is_one_of(*list, methods))
            return true;
    return !lists.count;
}

const char *sshd_setting(struct plan *plan, const struct sshd_config *config, const char *settings,
                         const char *keyword)
{
    struct pieces values = sshd_values(plan, settings, keyword);
    const char *file = NULL;
    AUTO_BUFFER(text);

    /* A Match that has the value beats the lines outside, and otherwise the first line counts. */
    EACH (line, &config->lines) {
        if (!sshd_line_sets(line, keyword) ||
            strcasecmp(word_at(plan, line->value, 0), piece_at(values, 0)) != 0)
            continue;
        file = !file || line->is_in_match ? line->file : file;
        if (line->is_in_match)
            break;
    }
    EACH (value, &values)
        buffer_add_item(&text, " ", *value);
    return plan_text(plan, "`%s %.200s` in %s", keyword, plan_keep(plan, &text),
                     file ? file : SSHD_CONFIG);
}

bool plan_sshd_include(struct plan *plan, const struct sshd_config *config)
{
    static const char line[] = "Include " SSHD_FOLDER "/" OWN_SSHD_FILES LINE_MARK "\n";
    struct file file = planned_file(plan, SSHD_CONFIG);

    if (!file.exists || plan_is_waiting(plan) || config->includes_folder ||
        after_prefix(file.text, line))
        return false;
    plan_mark_pending(plan, "sshd", "");
    return plan_edit(plan, SSHD_CONFIG,
                     plan_text(plan, "%s%s", line, without_marked_lines(plan, file.text)));
}
