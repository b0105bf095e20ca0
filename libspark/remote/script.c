#include "remote/script.h"

#include "base/quote.h"
#include "base/vector.h"

void script_free(struct script *script)
{
    buffer_free(&script->text);
}

spark_status script_check(const struct script *script)
{
    TRY(script->status);
    return buffer_check(&script->text, script->error);
}

const char *script_setting(const struct script *script, const char *key)
{
    return setting_text(script->settings, key);
}

const char *script_text(struct script *script, const struct buffer *buffer)
{
    script->text.failed |= buffer->failed;
    return buffer_text(buffer);
}

void script_add(struct script *script, const struct script *part)
{
    buffer_add_buffer(&script->text, &part->text);
}

static void load(struct script *script, const char *name, const struct template_value *values,
                 struct buffer *out)
{
    const char *folder = script_setting(script, "lab.templates");

    SCRIPT_TRY(script, values ? template_render(folder, name, values, out, script->error)
                              : template_load(folder, name, out, script->error));
}

static void load_code(struct script *script, const char *name, struct buffer *code)
{
    load(script, name, NULL, code);
    script->text.failed |= code->failed;
}

static void include_one(struct script *script, const char *name)
{
    AUTO_BUFFER(code);

    if (template_is_overridden(script_setting(script, "lab.templates"), name))
        load(script, "host/override.sh", NULL, &script->text);
    load_code(script, name, &code);
    buffer_add_buffer(&script->text, &code);
    buffer_add_char(&script->text, '\n');
}

void script_include(struct script *script, const char *names)
{
    AUTO_STRINGS(list);

    SCRIPT_TRY(script, strings_split(&list, names, " ", script->error));
    EACH (name, &list)
        include_one(script, *name);
}

void script_include_common(struct script *script)
{
    script_include(script, "host/common.sh host/files.sh host/packages.sh host/accounts.sh");
    script_set_template(script, "file_helper_program", "host/file-helper.pl", NULL);
}

void script_set(struct script *script, const char *name, const char *value)
{
    quote_assignment(&script->text, name, value ? value : "");
}

void script_set_bulk(struct script *script, const char *name, const struct buffer *value)
{
    quote_assignment(&script->text, name, script_text(script, value));
}

void script_set_flag(struct script *script, const char *name, bool value)
{
    script_set(script, name, value ? "yes" : "");
}

void script_set_number(struct script *script, const char *name, int64_t value)
{
    AUTO_BUFFER(digits);

    buffer_add_number(&digits, value);
    script_set_buffer(script, name, &digits);
}

void script_set_buffer(struct script *script, const char *name, const struct buffer *value)
{
    script_set(script, name, script_text(script, value));
}

void script_set_template(struct script *script, const char *name, const char *template_name,
                         const struct template_value *values)
{
    AUTO_BUFFER(text);

    if (values)
        load(script, template_name, values, &text);
    else
        load_code(script, template_name, &text);
    script_set_bulk(script, name, &text);
}

static void add_command(struct script *script, const char *command, const char *const *words)
{
    buffer_add(&script->text, command);
    for (; *words; words++) {
        buffer_add_char(&script->text, ' ');
        quote_shell(&script->text, *words);
    }
    buffer_add_char(&script->text, '\n');
}

void script_want(struct script *script, struct host_file file, const struct buffer *content)
{
    const char *mode = file.mode ? file.mode : "644";

    add_command(script, "want_file",
                (const char *[]){file.topic, file.path, mode, file.group ? file.group : "root",
                                 script_text(script, content), NULL});
}

void script_want_template(struct script *script, struct host_file file, const char *template_name,
                          const struct template_value *values)
{
    AUTO_BUFFER(content);

    load(script, template_name, values, &content);
    script_want(script, file, &content);
}

void script_want_absent_or_foreign(struct script *script, struct host_file file)
{
    add_command(script, "want_no_file", (const char *[]){file.topic, file.path, NULL});
}

void script_want_absent(struct script *script, struct host_file file)
{
    script_want_absent_or_foreign(script, file);
}

void script_want_if(struct script *script, bool is_wanted, struct host_file file,
                    const struct buffer *content)
{
    if (is_wanted || content->failed)
        script_want(script, file, content);
    else
        script_want_absent(script, file);
}

void script_want_template_if(struct script *script, bool is_wanted, struct host_file file,
                             const char *template_name, const struct template_value *values)
{
    if (is_wanted)
        script_want_template(script, file, template_name, values);
    else
        script_want_absent(script, file);
}
