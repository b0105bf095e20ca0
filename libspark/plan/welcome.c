/* The message that people see at a login, and the facts that a node needs to write it. */
#include <inttypes.h>

#include "plan/node.h"
#include "policy/access.h"

void want_welcome_program(struct script *script)
{
    const struct host_file program = {"environment", NODE_FILES "/welcome", "755", NULL};
    const struct host_file hook = {"environment", "/etc/profile.d/sparklab.sh", NULL, NULL};
    bool shown = setting_flag(script->settings, "node.login_message");

    script_include(script, "node/welcome.sh");
    script_want_template_if(script, shown, program, "config/welcome.sh", NULL);
    script_want_template_if(script, shown, hook, "config/profile.sh", NULL);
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
    script_want(script, HOST_FILE("environment", NODE_FILES "/welcome-facts"), &facts);
}
