/* The message that people see at a login, and the facts that a node needs to write it. */
#include <inttypes.h>

#include "plan/node.h"
#include "policy/access.h"

void want_welcome_program(struct script *script)
{
    spark_lab *lab = script->lab;
    const struct host_file program = {"environment", NODE_FILES "/welcome", "755", NULL};
    const struct host_file hook = {"environment", "/etc/profile.d/sparklab.sh", NULL, NULL};

    script_include(script, "node/welcome.sh");
    if (setting_flag(lab->settings, "node.login_message")) {
        script_want_template(script, program, "config/welcome.sh", NULL);
        script_want_template(script, hook, "config/profile.sh", NULL);
    } else {
        script_want_absent(script, program);
        script_want_absent(script, hook);
    }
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
    if (ends.length || ends.failed)
        script_want(script, file, &ends);
    else
        script_want_absent(script, file);
}

void want_welcome_facts(struct script *script, const struct model *model, const struct node *node,
                        const struct bitset *users)
{
    spark_lab *lab = script->lab;
    AUTO_BUFFER(facts);

    buffer_printf(&facts, GENERATED_MARK "prefix %s\nscratch %s\n", lab_setting(lab, "lab.prefix"),
                  lab_setting(lab, "lab.scratch"));
    if (*lab_setting(lab, "lab.timezone"))
        buffer_printf(&facts, "timezone %s\n", lab_setting(lab, "lab.timezone"));
    EACH (export, &model->exports) {
        enum mode mode = node->users->exports[position_in(&model->exports, export)].mode;
        if (mode != MODE_NONE && export->server)
            buffer_printf(&facts, "share %s %s\n", export->name,
                          export->has_hand_in  ? "course"
                          : mode == MODE_WRITE ? "rw"
                                               : "ro");
    }
    want_end_dates(script, model, node, users);
    script_want(script, (struct host_file){"environment", NODE_FILES "/welcome-facts", NULL, NULL},
                &facts);
}
