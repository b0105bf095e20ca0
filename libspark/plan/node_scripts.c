#include "plan/node_scripts.h"

#include "plan/node.h"

void node_scripts_free(struct node_scripts *all)
{
    EACH (profile, &all->profiles) {
        free(profile->key);
        script_free(&profile->script);
    }
    free(all->profiles.items);
    free(all->profile_of);
    script_free(&all->code.script);
}

static spark_status find_profile(struct node_scripts *all, const struct node *node,
                                 const struct script *empty)
{
    size_t *position = &all->profile_of[position_in(&all->model->nodes, node)];
    AUTO_BUFFER(key);

    node_profile_key(all->model, node, &key);
    TRY(buffer_check(&key, empty->error));
    /* An assigned node has users of its own, so there is none to find for it. */
    for (*position = node->owners.count ? all->profiles.count : 0; *position < all->profiles.count;
         ++*position)
        if (streq(all->profiles.items[*position].key, buffer_text(&key)))
            return SPARK_OK;

    struct script_part *profile = vector_push(&all->profiles);
    if (!profile || !(profile->key = buffer_take(&key)))
        return fail_memory(empty->error);
    profile->script = *empty;
    TRY(node_describe_profile(&profile->script, all->model, node));
    return digest_buffer(&profile->script.text, profile->digest, empty->error);
}

spark_status node_scripts_make(struct node_scripts *all, const struct model *model,
                               const struct plan_input *input, struct script empty)
{
    empty.has_quick_check = true;
    *all = (struct node_scripts){.model = model, .input = input, .code.script = empty};
    TRY(node_describe_code(&all->code.script, input));
    if (!(all->profile_of = calloc(model->nodes.count + 1, sizeof(size_t))))
        return fail_memory(empty.error);
    EACH (node, &model->nodes)
        if (node->host.enrolled)
            TRY(find_profile(all, node, &empty));
    return digest_buffer(&all->code.script.text, all->code.digest, empty.error);
}

static const struct script_part *profile_of(const struct node_scripts *all, const struct node *node)
{
    return &all->profiles.items[all->profile_of[position_in(&all->model->nodes, node)]];
}

spark_status node_scripts_describe(const struct node_scripts *all, const struct node *node,
                                   struct script *script)
{
    script->has_quick_check = true;
    script_add(script, &all->code.script);
    script_add(script, &profile_of(all, node)->script);
    script_set_number(script, "handover", node->handover);
    script_set(script, "wanted_digest", node->host.wanted_digest);
    return node_describe_own(script, all->model, all->input, node);
}

spark_status node_scripts_summarise(const struct node_scripts *all, const struct node *node,
                                    struct script *script)
{
    buffer_add(&script->text, all->code.digest);
    buffer_add(&script->text, profile_of(all, node)->digest);
    return node_describe_own(script, all->model, all->input, node);
}
