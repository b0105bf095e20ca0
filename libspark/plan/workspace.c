/* What users find at a login: a message, scratch for caches and containers, and the models. */
#include <inttypes.h>

#include "plan/accounts.h"
#include "plan/node.h"
#include "policy/access.h"

#define ENVIRONMENT NODE_FILES "/environment"
#define MODELS_ENVIRONMENT NODE_FILES "/environment-models"

enum {
    SUBIDS_PER_USER = 65536
};

void want_workspace(struct script *script)
{
    const struct template_value *values =
        VALUES({"scratch", script_setting(script, "lab.scratch")});
    bool shown = setting_flag(script->settings, "node.login_message");

    script_want_template(script, SCRIPT_FILE("environment", ENVIRONMENT), "config/environment",
                         values);
    script_want_template(script, SCRIPT_FILE("environment", NODE_FILES "/storage.conf"),
                         "config/containers-storage.conf", values);
    script_include(script, "node/welcome.sh");
    script_want_template_if(script, shown,
                            (struct host_file){"environment", NODE_FILES "/welcome", "755", NULL},
                            "config/welcome.sh", NULL);
    script_want_template_if(script, shown, SCRIPT_FILE("environment", "/etc/profile.d/sparklab.sh"),
                            "config/profile.sh", NULL);
}

static void note_range_of(struct script *script, int64_t id, int64_t first, integers *taken)
{
    if (id >= first)
        SCRIPT_TRY(script, integers_add(taken, (id - first) / SUBIDS_PER_USER + 1, script->error));
}

/* Whoever had a range with a real id in it could act as that id on the server. */
static void find_taken_ranges(struct script *script, const struct model *model, int64_t first,
                              integers *taken)
{
    EACH (user, &model->users) {
        note_range_of(script, user->uid, first, taken);
        note_range_of(script, user->gid, first, taken);
    }
    EACH (export, &model->exports) {
        note_range_of(script, export->reader_gid, first, taken);
        note_range_of(script, export->writer_gid, first, taken);
    }
    integers_sort_unique(taken);
}

/* A user has the same range on every node, and no other user ever has it. */
void want_subids(struct script *script, const struct model *model, const struct bitset *users)
{
    int64_t first = setting_number(script->settings, "node.first_subid");
    bool wanted = setting_flag(script->settings, "node.subids");
    AUTO_INTEGERS(taken);
    /* So that the node still knows its old lines after the settings have changed. */
    const struct host_file reminder = {"subids", "/var/lib/sparklab-host/first-subid", NULL, NULL};
    AUTO_BUFFER(lines);
    AUTO_BUFFER(number);
    AUTO_BUFFER(text);

    buffer_add_number(&number, first);
    buffer_printf(&text, GENERATED_MARK "%" PRId64 "\n", first);
    find_taken_ranges(script, model, first, &taken);
    EACH_MEMBER (position, users) {
        const struct user *user = &model->users.items[position];
        int64_t start = first + (user->id - 1) * SUBIDS_PER_USER;
        if (wanted && start + SUBIDS_PER_USER < UINT32_MAX && !integers_contain(&taken, user->id))
            buffer_printf(&lines, "%s:%" PRId64 ":%d\n", user->login, start, SUBIDS_PER_USER);
    }
    script_set_bulk(script, "subids", &lines);
    script_set(script, "first_subid", wanted ? script_text(script, &number) : NULL);
    script_want_if(script, wanted, reminder, &text);
}

static void add_pam_lines(struct script *script, const char *group, const char *file)
{
    script_set_template(script, "more_pam_lines", "config/pam-environment",
                        VALUES({"group", group}, {"file", file}));
    buffer_add(&script->text, "pam_lines+=$more_pam_lines\n");
}

static const struct export *models_of(const struct model *model, const struct node *node)
{
    EACH (export, &model->exports)
        if (streq(export->kind, "models") &&
            node->users->exports[position_in(&model->exports, export)].mode != MODE_NONE)
            return export;
    return NULL;
}

void want_session_environment(struct script *script, const struct model *model,
                              const struct node *node)
{
    const struct host_file file = {"environment", MODELS_ENVIRONMENT, NULL, NULL};
    const struct export *models = models_of(model, node);
    AUTO_BUFFER(folder);
    AUTO_BUFFER(readers);

    add_pam_lines(script, LOGIN_GROUP, ENVIRONMENT);
    if (!models) {
        script_want_absent(script, file);
        return;
    }
    buffer_printf(&folder, "%s/share/%s", script_setting(script, "lab.prefix"), models->name);
    buffer_printf(&readers, "lab-%s-ro", models->name);
    script_want_template(script, file, "config/environment-models",
                         VALUES({"folder", script_text(script, &folder)}));
    add_pam_lines(script, script_text(script, &readers), MODELS_ENVIRONMENT);
}

static void want_end_dates(struct script *script, const struct model *model,
                           const struct node *node, const struct bitset *users)
{
    const struct host_file file = {"environment", NODE_FILES "/end-dates", "600", NULL};
    bool shown = setting_flag(script->settings, "node.login_message");
    AUTO_BUFFER(ends);

    EACH_MEMBER (position, users) {
        const struct user *user = &model->users.items[position];
        int64_t end = access_ends_at(model, user, node);
        if (end && shown)
            buffer_printf(&ends, "%s%" PRId64 " %" PRId64 "\n", ends.length ? "" : GENERATED_MARK,
                          user->uid, end / 1000);
    }
    script_want_if(script, ends.length, file, &ends);
}

void want_welcome_facts(struct script *script, const struct model *model, const struct node *node,
                        const struct bitset *users)
{
    AUTO_BUFFER(facts);

    buffer_printf(&facts, GENERATED_MARK "prefix %s\nscratch %s\n",
                  script_setting(script, "lab.prefix"), script_setting(script, "lab.scratch"));
    if (*script_setting(script, "lab.timezone"))
        buffer_printf(&facts, "timezone %s\n", script_setting(script, "lab.timezone"));
    EACH (export, &model->exports) {
        enum mode mode = node->users->exports[position_in(&model->exports, export)].mode;
        if (mode != MODE_NONE && export->server)
            buffer_printf(&facts, "share %s %s\n", export->name,
                          export->has_hand_in  ? "course"
                          : mode == MODE_WRITE ? "rw"
                                               : "ro");
    }
    want_end_dates(script, model, node, users);
    script_want(script, SCRIPT_FILE("environment", NODE_FILES "/welcome-facts"), &facts);
}
