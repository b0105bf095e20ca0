#include "host/script.h"

#include "base/digest.h"
#include "base/quote.h"

#define RARE_CODE_MARK "\n# A node that is in order needs nothing below.\n"

void script_free(struct script *script)
{
    buffer_free(&script->text);
    buffer_free(&script->annex);
}

spark_status script_check(const struct script *script)
{
    TRY(script->status);
    TRY(buffer_check(&script->annex, &script->lab->error));
    return buffer_check(&script->text, &script->lab->error);
}

void script_add(struct script *script, const struct script *part)
{
    buffer_add_buffer(&script->text, &part->text);
    buffer_add_buffer(&script->annex, &part->annex);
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

/* Each function leaves a stand-in, which reads the annex and then calls the real one. */
static void defer_functions(struct script *script, const char *code)
{
    for (const char *end = code; end; end = strchr(end + 1, '\n')) {
        const char *name = end + 1;
        int length = (int)strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
        if (length && after_prefix(name + length, "()"))
            buffer_printf(&script->text, "%.*s() { from_annex \"$@\"; }\n", length, name);
    }
    buffer_add(&script->annex, code);
}

static void include(struct script *script, const char *name)
{
    AUTO_BUFFER(code);

    load(script, name, NULL, &code);
    buffer_add_char(&code, '\n');
    script->text.failed |= code.failed;

    const char *text = buffer_text(&code);
    const char *rare = script->by_digest ? strstr(text, RARE_CODE_MARK) : NULL;
    buffer_add_bytes(&script->text, text, rare ? (size_t)(rare - text) + 1 : code.length);
    if (rare)
        defer_functions(script, rare);
}

void script_include(struct script *script, const char *names)
{
    AUTO_STRINGS(list);

    if (script->status == SPARK_OK)
        script->status = strings_split(&list, names, " ", &script->lab->error);
    EACH (name, &list)
        include(script, *name);
}

void script_include_common(struct script *script)
{
    script_include(script, "host/common.sh host/files.sh host/packages.sh host/accounts.sh");
}

static void assign(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, "%s=", name);
    quote_shell(out, value ? value : "");
    buffer_add_char(out, '\n');
}

void script_set(struct script *script, const char *name, const char *value)
{
    assign(&script->text, name, value);
}

void script_set_in_annex(struct script *script, const char *name, const struct buffer *value)
{
    script->annex.failed |= value->failed;
    assign(&script->annex, name, buffer_text(value));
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
    char digest[DIGEST_TEXT_SIZE] = "";

    script->text.failed |= content->failed;
    if (script->by_digest) {
        if (script->status == SPARK_OK)
            script->status = digest_buffer(content, digest, &script->lab->error);
        buffer_add(&script->annex, "wanted_content[");
        quote_shell(&script->annex, file.path);
        assign(&script->annex, "]", buffer_text(content));
    }
    buffer_add(&script->text, script->by_digest ? "want_digest" : "want_file");
    add_word(script, file.topic);
    add_word(script, file.path);
    add_word(script, file.mode ? file.mode : "644");
    add_word(script, file.group ? file.group : "root");
    add_word(script, script->by_digest ? digest : buffer_text(content));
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
