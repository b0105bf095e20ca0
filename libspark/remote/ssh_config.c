#include "remote/ssh_config.h"

#include <stdio.h>

#include "base/address.h"
#include "base/key_format.h"
#include "base/quote.h"
#include "base/text.h"

static void add_option(struct buffer *command, const char *option, const char *value)
{
    if (!value)
        return;
    buffer_printf(command, " %s ", option);
    quote_shell(command, value);
}

void ssh_config_command(const struct ssh_person *person, const char *destination, const char *user,
                        int port, struct buffer *command)
{
    ssh_person_command(person, command);
    buffer_add(command, "ssh -T -G");
    if (port)
        buffer_printf(command, " -p %d", port);
    add_option(command, "-l", user);
    add_option(command, "--", destination);
}

const char *ssh_config_value(const strings *lines, const char *name)
{
    EACH (line, lines) {
        const char *rest = after_prefix(*line, name);
        if (rest && *rest == ' ')
            return rest + 1;
    }
    return "";
}

spark_status known_hosts_command(const struct ssh_person *person, const strings *config,
                                 struct buffer *command, struct error *error)
{
    const char *alias = ssh_config_value(config, "hostkeyalias");
    const char *address = ssh_config_value(config, "hostname");
    const char *port = ssh_config_value(config, "port");
    AUTO_STRINGS(files);
    AUTO_BUFFER(name);

    if (*alias || streq(port, "22"))
        buffer_add(&name, *alias ? alias : address);
    else
        buffer_printf(&name, "[%s]:%s", address, port);
    TRY(strings_split(&files, ssh_config_value(config, "userknownhostsfile"), " ", error));
    TRY(strings_split(&files, ssh_config_value(config, "globalknownhostsfile"), " ", error));
    ssh_person_command(person, command);
    add_option(command, "sh -c 'for f; do [ ! -s \"$f\" ] || ssh-keygen -F \"$0\" -f \"$f\"; done'",
               buffer_text(&name));
    EACH (file, &files)
        add_option(command, "", *file);
    return buffer_check(&name, error);
}

bool known_hosts_key(const char *line, struct buffer *key)
{
    const char *rest = line + strcspn(line, " \t");
    AUTO_FREE char *text = strndup(rest, strcspn(rest, "\n"));
    AUTO_BUFFER(blob);

    return text && *line != '#' && *line != '@' && public_key_parse(text_trim(text), &blob) &&
           public_key_format(blob.data, blob.length, key) && !key->failed;
}

void jump_free(struct jump *jump)
{
    buffer_free(&jump->text);
}

/* "ssh -W %h:%p JUMP" is how ProxyJump was written before there was one. */
static spark_status add_old_style_jump(const char *proxy, struct buffer *text, struct error *error)
{
    AUTO_STRINGS(words);
    const char *jump = NULL;
    size_t others = 0;

    TRY(strings_split(&words, proxy, " \t", error));
    EACH (word, &words) {
        if (!is_one_of(*word, "ssh|-q|-W|%h:%p|[%h]:%p")) {
            jump = *word;
            others++;
        }
    }
    if (after_prefix(proxy, "ssh ") && strings_contain(&words, "-W") && others == 1 &&
        !strpbrk(jump, "%$'\":"))
        buffer_add(text, jump);
    return SPARK_OK;
}

/* Ends the text at the last such character, and gives what follows it, or NULL. */
static char *cut_at_last(char *text, char separator)
{
    char *found = strrchr(text, separator);

    if (found)
        *found++ = '\0';
    return found;
}

spark_status jump_read(const strings *config, struct jump *jump, struct error *error)
{
    int64_t port = 0;

    buffer_add(&jump->text, ssh_config_value(config, "proxyjump"));
    TRY(add_old_style_jump(ssh_config_value(config, "proxycommand"), &jump->text, error));
    TRY(buffer_check(&jump->text, error));
    if (!jump->text.length)
        return SPARK_OK;

    char *last = cut_at_last(jump->text.data, ',');
    jump->earlier = last ? jump->text.data : NULL;
    last = last ? last : jump->text.data;

    char *address = cut_at_last(last, '@');
    jump->user = address ? last : NULL;
    address = address ? address : last;

    char *after_bracket = *address == '[' ? cut_at_last(address++, ']') : NULL;
    const char *digits = cut_at_last(after_bracket ? after_bracket : address, ':');
    if (digits)
        TRY(parse_number("port of the jump host", digits, 1, UINT16_MAX, &port, error));
    jump->port = (int)port;
    jump->address = address;
    return check_host_address(address, error);
}

void jump_key_path(const struct jump *jump, int port, struct buffer *path)
{
    buffer_printf(path, ".ssh/sparklab-%s-%d", jump->address, port);
}

/* While the jump host's key is not there, ssh takes the usual ones. */
static void add_jump_command(const struct jump *jump, int port, struct buffer *proxy)
{
    buffer_add(proxy,
               "ssh -oBatchMode=yes -oControlPath=none -oIdentityAgent=none -oLogLevel=INFO -i ~/");
    jump_key_path(jump, port, proxy);
    if (jump->port)
        buffer_printf(proxy, " -p %d", jump->port);
    add_option(proxy, "-l", jump->user);
    add_option(proxy, "-J", jump->earlier);
    add_option(proxy, "-W '[%h]:%p'", jump->address);
}

/* Replaces %X with the value at X's place in `tokens`, and leaves other tokens alone. */
static void replace_tokens(const char *text, const char *tokens, const char *const *values,
                           struct buffer *out)
{
    for (; *text; text++) {
        const char *token = *text == '%' && text[1] ? strchr(tokens, text[1]) : NULL;
        if (token)
            buffer_add(out, values[token - tokens]);
        else
            buffer_add_char(out, *text);
        text += token != NULL;
    }
}

spark_status proxy_of(const strings *config, const char *destination, int port, const char *user,
                      struct buffer *proxy, struct error *error)
{
    const char *alias = ssh_config_value(config, "hostkeyalias");
    AUTO(jump, jump);

    TRY(jump_read(config, &jump, error));
    if (jump.address)
        add_jump_command(&jump, port, proxy);
    else
        replace_tokens(ssh_config_value(config, "proxycommand"), "%nkr",
                       (const char *[]){"%%", destination, *alias ? alias : destination, user},
                       proxy);
    return buffer_check(proxy, error);
}

void proxy_expand(const char *proxy, const char *address, int port, struct buffer *command)
{
    char digits[16];

    (void)snprintf(digits, sizeof(digits), "%d", port);
    buffer_add(command, "exec ");
    replace_tokens(proxy, "%hp", (const char *[]){"%", address, digits}, command);
}
