#include "backend/nfs/ganesha_process.h"

#define USUAL_CONFIG "/etc/ganesha/ganesha.conf"

enum {
    /* Of the fields of /proc/PID/stat that follow the program's name. */
    START_TIME_FIELD = 19
};

static const char *config_file_in(struct file arguments)
{
    const char *end = arguments.text + arguments.length;
    const char *config_file = USUAL_CONFIG;
    const char *previous = "";

    for (const char *word = arguments.text; word < end; word += strlen(word) + 1) {
        if (streq(previous, "-f") && *word)
            config_file = word;
        previous = word;
    }
    return config_file;
}

/* The text begins with a pid, which may have passed to another program. */
static struct ganesha_process process_at(struct plan *plan, const char *text)
{
    struct ganesha_process none = {true, 0, USUAL_CONFIG, ""};
    int64_t pid = reported_number(piece_at(plan_words(plan, text, " \n"), 0));
    const char *number = plan_number(plan, pid);

    if (pid < 2)
        return none;

    struct file status = fact_file(plan, plan_text(plan, "/proc/%s/stat", number));
    struct file arguments = fact_file(plan, plan_text(plan, "/proc/%s/cmdline", number));
    const char *rest = after_prefix(status.text, plan_text(plan, "%s (ganesha.nfsd) ", number));
    none.is_known = status.is_known && arguments.is_known;
    if (!none.is_known || !rest || *rest == 'Z')
        return none;
    return (struct ganesha_process){
        true, pid, config_file_in(arguments),
        plan_text(plan, "%s %s", number, piece_at(plan_words(plan, rest, " "), START_TIME_FIELD))};
}

struct ganesha_process fact_ganesha(struct plan *plan)
{
    const struct file pid_files[] = {fact_file(plan, "/run/ganesha.pid"),
                                     fact_file(plan, "/run/ganesha/ganesha.pid")};
    const struct ganesha_process unknown = {false, 0, USUAL_CONFIG, ""};

    for (size_t i = 0; i < ARRAY_SIZE(pid_files); i++) {
        struct ganesha_process process =
            pid_files[i].is_known ? process_at(plan, pid_files[i].text) : unknown;
        if (process.pid || !process.is_known)
            return process;
    }

    struct output search = fact_run(plan, 0, NULL, GANESHA_SEARCH);
    return search.is_known ? process_at(plan, search.out) : unknown;
}
