/* The ids for rootless containers, in files that have no folder for additions. */
#include <inttypes.h>

#include "plan/node/parts.h"

/* So that the node still knows its old lines after the settings have changed. */
#define FIRST_SUBID HOST_STATE "/first-subid"

enum {
    SUBIDS_PER_USER = 65536
};

static void note_range_of(struct wanted *wanted, int64_t id, int64_t first, integers *taken)
{
    if (id >= first)
        WANTED_TRY(wanted, integers_add(taken, (id - first) / SUBIDS_PER_USER + 1, wanted->error));
}

/* Whoever had a range with a real id in it could act as that id on the server. */
static void find_taken_ranges(struct wanted *wanted, const struct model *model, int64_t first,
                              integers *taken)
{
    EACH (user, &model->users) {
        note_range_of(wanted, user->uid, first, taken);
        note_range_of(wanted, user->gid, first, taken);
    }
    EACH (export, &model->exports) {
        note_range_of(wanted, export->reader_gid, first, taken);
        note_range_of(wanted, export->writer_gid, first, taken);
    }
    integers_sort_unique(taken);
}

/* A user has the same range on every node, and no other user ever has it. */
void want_subids(struct node_profile *profile, const struct model *model,
                 const struct bitset *users)
{
    struct wanted *wanted = &profile->state;
    int64_t first = setting_number(wanted->settings, "node.first_subid");
    bool is_on = setting_flag(wanted->settings, "node.subids");
    AUTO_INTEGERS(taken);
    AUTO_BUFFER(lines);
    AUTO_BUFFER(text);

    buffer_printf(&text, GENERATED_MARK "%" PRId64 "\n", first);
    find_taken_ranges(wanted, model, first, &taken);
    EACH_MEMBER (position, users) {
        const struct user *user = &model->users.items[position];
        int64_t start = first + (user->id - 1) * SUBIDS_PER_USER;
        if (is_on && start + SUBIDS_PER_USER < UINT32_MAX && !integers_contain(&taken, user->id))
            buffer_printf(&lines, "%s:%" PRId64 ":%d\n", user->login, start, SUBIDS_PER_USER);
    }
    profile->subids = wanted_buffer(wanted, &lines);
    profile->first_subid = wanted_number(wanted, is_on ? first : -1);
    want_file(wanted, HOST_FILE("subids", FIRST_SUBID), is_on ? &text : NULL);
}

struct merge {
    int64_t first, former; /* or -1 */
    const char *lines;
};

static bool counts_from(int64_t first, int64_t start)
{
    return first >= 0 && start >= first && (start - first) % SUBIDS_PER_USER == 0;
}

/* useradd sorts the file and moves its comments, so our lines are known by their ranges. */
static bool is_ours(struct plan *plan, const struct merge *merge, const char *line, bool is_marked)
{
    struct pieces columns = plan_columns(plan, line, ':');
    int64_t start = reported_number(piece_at(columns, 1));

    return columns.count == 3 && reported_number(columns.items[2]) == SUBIDS_PER_USER &&
           (counts_from(merge->first, start) || counts_from(merge->former, start) ||
            (is_marked && start > INT32_MAX));
}

/* Those of our lines that stay keep their places. Version 0.1.0 put them between two marks. */
static void add_merged(struct plan *plan, const struct merge *merge, const char *text,
                       struct buffer *merged)
{
    struct pieces wanted = plan_lines(plan, merge->lines), found = plan_lines(plan, text);
    CLEANUP(lookup_table_free) struct lookup_table missing = {0};
    bool is_marked = false;
    int64_t is_missing;

    EACH (line, &wanted)
        PLAN_TRY(plan, lookup_table_set(&missing, *line, true, plan->error));
    EACH (line, &found) {
        if (streq(*line, "# sparklab: start of generated lines") ||
            streq(*line, "# sparklab: end of generated lines")) {
            is_marked = strstr(*line, "start");
        } else if (!is_ours(plan, merge, *line, is_marked)) {
            buffer_printf(merged, "%s\n", *line);
        } else if (lookup_table_find(&missing, *line, &is_missing) && is_missing) {
            PLAN_TRY(plan, lookup_table_set(&missing, *line, false, plan->error));
            buffer_printf(merged, "%s\n", *line);
        }
    }
    EACH (line, &wanted)
        if (lookup_table_find(&missing, *line, &is_missing) && is_missing)
            buffer_printf(merged, "%s\n", *line);
}

static void edit_subids(struct plan *plan, struct merge merge, const char *path)
{
    struct file file = fact_file(plan, path);
    const char *ours = *merge.lines ? strstr(file.text, merge.lines) : NULL;
    AUTO_BUFFER(merged);

    if (!file.is_known || (file.exists && !S_ISREG(file.mode)))
        return;
    /* Usually the file ends with all of ours, which then need not be looked at one by one. */
    if (ours && streq(ours, merge.lines) && (ours == file.text || ours[-1] == '\n')) {
        merge.lines = "";
        add_merged(plan, &merge, plan_text(plan, "%.*s", (int)(ours - file.text), file.text),
                   &merged);
        buffer_add(&merged, ours);
    } else {
        add_merged(plan, &merge, file.text, &merged);
    }

    const char *text = plan_keep(plan, &merged);
    const char *added = after_prefix(text, file.text);
    if (!added || (*added && !streq(added, "\n")))
        (void)plan_edit(plan, path, text);
}

void plan_subids(struct plan *plan, const struct wanted_node *node, bool is_removal)
{
    (void)plan_group(plan, "containers", NULL);

    struct pieces reminder = plan_lines(plan, fact_file(plan, FIRST_SUBID).text);
    const struct merge merge = {node->profile->first_subid,
                                reported_number(piece_at(reminder, reminder.count - 1)),
                                is_removal ? "" : node->profile->subids};
    edit_subids(plan, merge, "/etc/subuid");
    edit_subids(plan, merge, "/etc/subgid");
    if (plan_is_sound(plan))
        (void)(is_removal ? plan_no_topic : plan_topic)(plan, &node->state, "subids", NULL);
}
