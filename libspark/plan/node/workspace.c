/* What users find at a login: a message, scratch for caches and containers, and the models. */
#include <inttypes.h>

#include "plan/accounts.h"
#include "plan/node/parts.h"
#include "policy/access.h"
#include "steps/programs.h"

#define ENVIRONMENT NODE_FILES "/environment"
#define MODELS_ENVIRONMENT NODE_FILES "/environment-models"
#define END_DATES NODE_FILES "/end-dates"
#define END_DATE_FOLDER NODE_FILES "/ends"

void want_workspace(struct wanted *wanted)
{
    const struct template_value *values =
        VALUES({"scratch", setting_text(wanted->settings, "lab.scratch")});
    bool shown = setting_flag(wanted->settings, "node.login_message");

    want_template(wanted, HOST_FILE("environment", ENVIRONMENT), "config/environment", values);
    want_template(wanted, HOST_FILE("environment", NODE_FILES "/storage.conf"),
                  "config/containers-storage.conf", values);
    want_template(
        wanted,
        (struct wanted_file){.topic = "environment", .path = NODE_FILES "/welcome", .mode = 0755},
        shown ? "config/welcome.sh" : NULL, NULL);
    want_template(wanted, HOST_FILE("environment", "/etc/profile.d/sparklab.sh"),
                  shown ? "config/profile.sh" : NULL, NULL);
}

static void add_pam_lines(struct wanted *wanted, const char *group, const char *file,
                          struct buffer *lines)
{
    buffer_add(lines, wanted_template(wanted, "config/pam-environment",
                                      VALUES({"group", group}, {"file", file})));
}

static const struct export *models_of(const struct model *model, const struct node *node)
{
    EACH (export, &model->exports)
        if (streq(export->kind, "models") &&
            node->users->exports[position_in(&model->exports, export)].mode != MODE_NONE)
            return export;
    return NULL;
}

void want_session_environment(struct wanted *wanted, const struct model *model,
                              const struct node *node, struct buffer *pam_lines)
{
    const struct wanted_file file = HOST_FILE("environment", MODELS_ENVIRONMENT);
    const struct export *models = models_of(model, node);
    AUTO_BUFFER(folder);
    AUTO_BUFFER(readers);

    add_pam_lines(wanted, LOGIN_GROUP, ENVIRONMENT, pam_lines);
    if (!models) {
        want_file(wanted, file, NULL);
        return;
    }
    buffer_printf(&folder, "%s/share/%s", setting_text(wanted->settings, "lab.prefix"),
                  models->name);
    buffer_printf(&readers, "lab-%s-ro", models->name);
    want_template(wanted, file, "config/environment-models",
                  VALUES({"folder", wanted_buffer(wanted, &folder)}));
    add_pam_lines(wanted, wanted_buffer(wanted, &readers), MODELS_ENVIRONMENT, pam_lines);
}

static void want_end_dates(struct wanted *wanted, const struct model *model,
                           const struct node *node, const struct bitset *users)
{
    const struct wanted_file file = {.topic = "environment", .path = END_DATES, .mode = 0600};
    bool shown = setting_flag(wanted->settings, "node.login_message");
    AUTO_BUFFER(ends);

    EACH_MEMBER (position, users) {
        const struct user *user = &model->users.items[position];
        int64_t end = access_ends_at(model, user, node);
        if (end && shown)
            buffer_printf(&ends, "%s%" PRId64 " %" PRId64 "\n", ends.length ? "" : GENERATED_MARK,
                          user_uid_on(user, &node->host), end / 1000);
    }
    want_file(wanted, file, ends.length ? &ends : NULL);
}

void want_welcome_facts(struct wanted *wanted, const struct model *model, const struct node *node,
                        const struct bitset *users)
{
    AUTO_BUFFER(facts);

    buffer_printf(&facts, GENERATED_MARK "prefix %s\nscratch %s\n",
                  setting_text(wanted->settings, "lab.prefix"),
                  setting_text(wanted->settings, "lab.scratch"));
    if (*setting_text(wanted->settings, "lab.timezone"))
        buffer_printf(&facts, "timezone %s\n", setting_text(wanted->settings, "lab.timezone"));
    EACH (export, &model->exports) {
        enum mode mode = node->users->exports[position_in(&model->exports, export)].mode;
        if (mode != MODE_NONE && export->server)
            buffer_printf(&facts, "share %s %s\n", export->name,
                          export->has_hand_in  ? "course"
                          : mode == MODE_WRITE ? "rw"
                                               : "ro");
    }
    want_end_dates(wanted, model, node, users);
    want_file(wanted, HOST_FILE("environment", NODE_FILES "/welcome-facts"), &facts);
}

struct end_dates {
    const char *wanted;
    const char *written; /* the lines whose files are known to have been written */
};

/* The login message runs as the user, who may read their own end date and nobody else's. */
static void write_end_dates(struct plan *plan, const void *data)
{
    const struct end_dates *dates = data;
    struct pieces lines = plan_lines(plan, dates->wanted);

    if (!lines.count) {
        (void)plan_run(plan, "remove " END_DATE_FOLDER, 0, WORDS("rm", "-rf", END_DATE_FOLDER));
        return;
    }

    struct files found = fact_folder(plan, LOOK_ENTRY, END_DATE_FOLDER);
    (void)plan_folder(plan, END_DATE_FOLDER, 0711);
    EACH (file, &found)
        if (!strstr(dates->wanted, plan_text(plan, "\n%s ", file->name)))
            (void)plan_step(plan, "remove an end date in " END_DATE_FOLDER, "file_remove",
                            WORDS(plan_text(plan, END_DATE_FOLDER "/%s", file->name)));
    for (size_t i = 1; i < lines.count; i++) {
        struct pieces words = plan_words(plan, lines.items[i], " ");
        const char *uid = piece_at(words, 0);
        if (!file_among(found, uid).exists ||
            !strstr(dates->written, plan_text(plan, "\n%s\n", lines.items[i])))
            (void)plan_step(plan, "write the end dates in " END_DATE_FOLDER, "file_write",
                            WORDS(plan_text(plan, END_DATE_FOLDER "/%s", uid), "400", uid, "0",
                                  plan_text(plan, "%s\n", piece_at(words, 1))));
    }
}

void plan_environment(struct plan *plan, const struct wanted_node *node, bool is_removal)
{
    const char *list = wanted_file_at(&node->state, END_DATES)->text;

    (void)plan_group(plan, "environment", NULL);

    const char *old = fact_file(plan, END_DATES).text;
    const struct end_dates dates = {list && !is_removal ? list : "",
                                    pending_work(plan, "environment") ? "" : old};
    const struct activation how = {.activate = write_end_dates, .data = &dates, .keeps_new = true};
    (void)(is_removal ? plan_no_topic : plan_topic)(plan, &node->state, "environment", &how);
}
