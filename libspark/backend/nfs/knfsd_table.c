/*
 * exportfs can fail over a line that is not sparklab's, and succeed having dropped one that is. So
 * its status decides nothing: what the table holds that the kernel is served from does.
 */
#include "backend/nfs/knfsd.h"
#include "steps/programs.h"

#define TABLE_FILE "/var/lib/nfs/etab"
#define EXPORTS_FOLDER "/etc/exports.d"

enum {
    DIFFERENCES_SHOWN = 3
};

struct rule {
    const char *path, *client;
    const char *options; /* each between commas */
};

struct rules {
    struct rule *items;
    size_t count;
};

static int compare_rules(const void *a, const void *b)
{
    const struct rule *first = a;
    const struct rule *second = b;
    int order = strcmp(first->path, second->path);

    return order ? order : strcmp(first->client, second->client);
}

/* Of a text with one rule on each line, sorted. */
static struct rules rules_in(struct plan *plan, const char *text)
{
    struct pieces lines = plan_lines(plan, text);
    struct rules rules = {plan_allocate(plan, lines.count, sizeof(struct rule)), 0};

    if (!rules.items)
        return rules;
    EACH (line, &lines) {
        struct pieces words = plan_words(plan, *line, " \t");
        struct pieces parts = plan_words(plan, piece_at(words, 1), "()");
        if (**line == '/' && words.count == 2 && parts.count == 2)
            rules.items[rules.count++] =
                (struct rule){without_octal_escapes(plan, words.items[0]), parts.items[0],
                              plan_text(plan, ",%s,", parts.items[1])};
    }
    qsort(rules.items, rules.count, sizeof(struct rule), compare_rules);
    return rules;
}

static const struct rule *rule_like(struct rules rules, const struct rule *like)
{
    return rules.count ? bsearch(like, rules.items, rules.count, sizeof(*like), compare_rules)
                       : NULL;
}

/* What follows the name in the options, or NULL. */
static const char *option_rest(const struct rule *rule, const char *name, char end)
{
    for (const char *at = rule->options; (at = strstr(at + 1, name));)
        if (at[-1] == ',' && at[strlen(name)] == end)
            return at + strlen(name) + 1;
    return NULL;
}

/* exportfs prints ids as signed numbers. */
static int64_t squash_id(const struct rule *rule, const char *name)
{
    const char *value = option_rest(rule, name, '=');

    return value && option_rest(rule, "all_squash", ',') ? (uint32_t)strtoll(value, NULL, 10) : 0;
}

void knfsd_read_rules(struct plan *plan, const char *text, shares *list)
{
    struct rules rules = rules_in(plan, text);

    EACH (rule, &rules) {
        if (strstr(rule->options, REPEATED_RULE))
            continue;

        const char *flavour = option_rest(rule, "sec", '=');
        struct client client = {rule->client, option_rest(rule, "rw", ','),
                                squash_id(rule, "anonuid"), squash_id(rule, "anongid")};
        flavour = flavour ? plan_text(plan, "%.*s", (int)strcspn(flavour, ","), flavour) : "sys";
        PLAN_TRY(plan, shares_add_rule(list, rule->path, flavour, client, plan->error));
    }
}

static bool has_option(const struct rule *live, const struct rule *wanted, const char *option)
{
    /* The table names only the absence of this one. */
    if (streq(option, "subtree_check"))
        return !option_rest(live, "no_subtree_check", ',');
    if (after_prefix(option, "anonuid="))
        return squash_id(live, "anonuid") == squash_id(wanted, "anonuid");
    if (after_prefix(option, "anongid="))
        return squash_id(live, "anongid") == squash_id(wanted, "anongid");
    return option_rest(live, option, ',');
}

static void note_lack(struct plan *plan, const struct rule *live, const struct rule *wanted,
                      strings *found)
{
    struct pieces options = plan_words(plan, wanted->options, ",");
    AUTO_BUFFER(lacking);

    EACH (option, &options)
        if (!has_option(live, wanted, *option))
            buffer_add_item(&lacking, " ", *option);
    if (lacking.length || lacking.failed)
        PLAN_TRY(plan, strings_addf(found, plan->error, "%s %s lacks %s", wanted->path,
                                    wanted->client, plan_keep(plan, &lacking)));
}

/* The site's own exports. */
static const char *fact_other_files(struct plan *plan, const struct nfs_server *nfs)
{
    struct files files = fact_folder(plan, LOOK_ENTRY, EXPORTS_FOLDER);
    AUTO_BUFFER(text);

    buffer_add(&text, fact_file(plan, "/etc/exports").text);
    EACH (file, &files) {
        const char *path = plan_text(plan, EXPORTS_FOLDER "/%s", file->name);
        const char *suffix = strrchr(file->name, '.');
        if (suffix && streq(suffix, ".exports") && *file->name != '.' &&
            !streq(path, nfs->exports_file))
            buffer_printf(&text, "\n%s", fact_file(plan, path).text);
    }
    return without_octal_escapes(plan, plan_keep(plan, &text));
}

static bool has_line_for(const char *text, const char *path)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        const char *rest = after_prefix(line + (*line == '"'), path);
        if (rest && strchr("\" \t\n", rest[*rest == '/']))
            return true;
    }
    return false;
}

/* One of sparklab's folders, or directly in one. */
static bool is_managed(struct plan *plan, const struct nfs_server *nfs, const char *path)
{
    return strstr(nfs->managed_paths, plan_text(plan, "\n%s\n", path)) ||
           strstr(nfs->managed_paths,
                  plan_text(plan, "\n%.*s\n", (int)(strrchr(path, '/') - path), path));
}

static const char *compare(struct plan *plan, const struct rules_file *file, const char *table,
                           const char *other_files)
{
    struct rules wanted = rules_in(plan, file->text);
    struct rules live = rules_in(plan, table);
    AUTO_STRINGS(found);
    AUTO_BUFFER(text);

    EACH (rule, &wanted) {
        const struct rule *loaded = rule_like(live, rule);
        if (loaded)
            note_lack(plan, loaded, rule, &found);
        else if (!file->may_lack)
            PLAN_TRY(plan, strings_addf(&found, plan->error, "%s %s is missing", rule->path,
                                        rule->client));
    }
    /* Such a rule was added by hand, or is left over. */
    EACH (rule, &live)
        if (!rule_like(wanted, rule) && is_managed(plan, file->nfs, rule->path) &&
            !has_line_for(other_files, rule->path))
            PLAN_TRY(plan, strings_addf(&found, plan->error, "%s %s is not wanted", rule->path,
                                        rule->client));
    strings_abridge(&found, "; ", DIFFERENCES_SHOWN, &text);
    return found.count ? plan_keep(plan, &text) : NULL;
}

const char *knfsd_difference(struct plan *plan, const struct rules_file *rules)
{
    const char *other_files = fact_other_files(plan, rules->nfs);
    const char *table = fact_file(plan, TABLE_FILE).text;

    return plan_is_waiting(plan) ? NULL : compare(plan, rules, table, other_files);
}

struct reload {
    const struct rules_file *rules;
    const char *other_files;
    const struct step *exportfs;
};

static const char *judge_table(struct plan *plan, const struct step *step, void *data)
{
    const struct reload *reload = data;
    const char *complaint = piece_at(plan_lines(plan, step_output(reload->exportfs).err), 0);

    if (step->outcome != STEP_DONE)
        return plan_text(plan, "cannot read " TABLE_FILE ": %s", step_output(step).err);

    const char *difference =
        compare(plan, reload->rules, step_output(step).out, reload->other_files);
    if (!difference)
        return NULL;
    return plan_text(plan, "the NFS server did not take the exports: %s%s", difference,
                     *complaint ? plan_text(plan, " (%s)", complaint) : "");
}

void knfsd_reload(struct plan *plan, const struct rules_file *rules)
{
    struct reload *reload = plan_allocate(plan, 1, sizeof(*reload));
    const char *other_files = fact_other_files(plan, rules->nfs);
    struct step *step =
        plan_run(plan, "reload the exports", EXPORTFS_SECONDS, WORDS("exportfs", "-ra"));

    if (!reload)
        return;
    step->may_fail = true;
    *reload = (struct reload){rules, other_files, step};
    step = plan_run(plan, "read " TABLE_FILE, 0, WORDS("cat", TABLE_FILE));
    step->judge = judge_table;
    step->data = reload;
}
