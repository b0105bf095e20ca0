#include "host/script.h"

#include "base/quote.h"

void script_free(struct script *script)
{
    buffer_free(&script->text);
}

spark_status script_check(const struct script *script)
{
    TRY(script->status);
    return buffer_check(&script->text, &script->lab->error);
}

static void load(struct script *script, const char *name, const struct template_value *values,
                 struct buffer *out)
{
    const char *folder = lab_setting(script->lab, "lab.templates");
    struct error *error = &script->lab->error;

    if (script->status == SPARK_OK)
        script->status = values ? template_render(folder, name, values, out, error)
                                : template_load(folder, name, out, error);
}

void script_include(struct script *script, const char *names)
{
    AUTO_STRINGS(list);

    if (script->status == SPARK_OK)
        script->status = strings_split(&list, names, " ", &script->lab->error);
    EACH (name, &list) {
        load(script, *name, NULL, &script->text);
        buffer_add_char(&script->text, '\n');
    }
}

void script_include_common(struct script *script)
{
    script_include(script, "host/common.sh host/files.sh host/packages.sh host/accounts.sh");
}

void script_set(struct script *script, const char *name, const char *value)
{
    buffer_printf(&script->text, "%s=", name);
    quote_shell(&script->text, value ? value : "");
    buffer_add_char(&script->text, '\n');
}

void script_set_number(struct script *script, const char *name, int64_t value)
{
    buffer_printf(&script->text, "%s=", name);
    buffer_add_number(&script->text, value);
    buffer_add_char(&script->text, '\n');
}

void script_set_buffer(struct script *script, const char *name, const struct buffer *value)
{
    script->text.failed |= value->failed;
    script_set(script, name, buffer_text(value));
}

void script_set_template(struct script *script, const char *name, const char *template_name,
                         const struct template_value *values)
{
    AUTO_BUFFER(text);

    load(script, template_name, values, &text);
    script_set_buffer(script, name, &text);
}

static void add_word(struct script *script, const char *word)
{
    buffer_add_char(&script->text, ' ');
    quote_shell(&script->text, word);
}

void script_want(struct script *script, struct host_file file, const struct buffer *content)
{
    script->text.failed |= content->failed;
    buffer_add(&script->text, "want_file");
    add_word(script, file.topic);
    add_word(script, file.path);
    add_word(script, file.mode ? file.mode : "644");
    add_word(script, file.group ? file.group : "root");
    add_word(script, buffer_text(content));
    buffer_add_char(&script->text, '\n');
}

void script_want_template(struct script *script, struct host_file file, const char *template_name,
                          const struct template_value *values)
{
    AUTO_BUFFER(content);

    load(script, template_name, values, &content);
    script_want(script, file, &content);
}

void script_want_absent(struct script *script, struct host_file file)
{
    buffer_add(&script->text, "want_no_file");
    add_word(script, file.topic);
    add_word(script, file.path);
    buffer_add_char(&script->text, '\n');
}
