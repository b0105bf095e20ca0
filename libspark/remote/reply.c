#include "remote/reply.h"

#include <stdio.h>

#include "base/quote.h"

enum {
    LINE_LIMIT = 4096,
    LIST_LIMIT = 20000,
    PROBLEMS_SHOWN = 3,
    STEP_LIMIT = 200,
};

static strings *list_for(struct reply *reply, const char *kind)
{
    const struct {
        const char *kind;
        strings *list;
    } lists[] = {
        {"changed", &reply->changes}, {"problem", &reply->problems},
        {"note", &reply->notes},      {"account", &reply->accounts},
        {"fact", &reply->facts},      {"confirmed", &reply->confirmed},
        {"ahead", &reply->ahead},     {"cleared", &reply->cleared},
    };

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        if (streq(lists[i].kind, kind))
            return lists[i].list;
    return NULL;
}

static spark_status take_line(struct reply *reply, char *line, struct error *error)
{
    char *text = strchr(line, ' ');
    char safe[LINE_LIMIT];

    if (!text)
        return SPARK_OK;
    *text++ = '\0';
    reply->ended |= streq(line, "end");
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    quote_terminal_into(safe, sizeof(safe), text);
    if (streq(line, "diff"))
        buffer_printf(&reply->diff, "%s\n", safe);

    strings *list = list_for(reply, line);
    return list && list->count < LIST_LIMIT ? strings_add(list, safe, error) : SPARK_OK;
}

spark_status reply_parse(const struct remote_job *job, struct reply *reply, struct error *error)
{
    const char *at = buffer_text(&job->out);
    const char *end = at + job->out.length;

    for (const char *line_end; (line_end = memchr(at, '\n', (size_t)(end - at)));
         at = line_end + 1) {
        /* A banner from the account's shell may lack its last newline. */
        const char *mark = memmem(at, (size_t)(line_end - at), "sparklab:", strlen("sparklab:"));
        char line[LINE_LIMIT];
        if (mark && snprintf(line, sizeof(line), "%.*s", (int)(line_end - mark), mark) > 0)
            TRY(take_line(reply, line + strlen("sparklab:"), error));
    }
    return buffer_check(&reply->diff, error);
}

void reply_free(struct reply *reply)
{
    strings_free(&reply->changes);
    strings_free(&reply->problems);
    strings_free(&reply->notes);
    strings_free(&reply->accounts);
    strings_free(&reply->facts);
    strings_free(&reply->confirmed);
    strings_free(&reply->ahead);
    strings_free(&reply->cleared);
    buffer_free(&reply->diff);
    reply->ended = false;
}

static const char *value_of(const char *fact, const char *name)
{
    const char *rest = after_prefix(fact, name);

    return rest && *rest == ' ' && rest[1] ? rest + 1 : NULL;
}

const char *reply_fact(const struct reply *reply, const char *name)
{
    EACH (fact, &reply->facts)
        if (value_of(*fact, name))
            return value_of(*fact, name);
    return NULL;
}

spark_status reply_facts(const struct reply *reply, const char *name, strings *values,
                         struct error *error)
{
    EACH (fact, &reply->facts)
        if (value_of(*fact, name))
            TRY(strings_add(values, value_of(*fact, name), error));
    return SPARK_OK;
}

bool parse_reported_numbers(const char *text, int64_t *numbers, size_t count)
{
    /* Enough for 88 PiB in bytes, and far from overflowing. */
    const size_t digit_limit = 17;

    for (size_t i = 0; text && i < count; i++) {
        size_t digits = strspn(text, "0123456789");
        if (!digits || digits > digit_limit || (text[digits] && text[digits] != ' '))
            return false;
        numbers[i] = strtoll(text, NULL, 10);
        text += digits + (text[digits] == ' ');
    }
    return text;
}

static void add_last_line(struct buffer *detail, const struct buffer *stream)
{
    const char *text = buffer_text(stream);
    size_t end = strlen(text);
    char raw[300] = "";

    while (end && strchr("\r\n ", text[end - 1]))
        end--;
    const char *newline = memrchr(text, '\n', end);
    size_t start = newline ? (size_t)(newline - text) + 1 : 0;
    memcpy(raw, text + start, end - start < sizeof(raw) ? end - start : sizeof(raw) - 1);
    buffer_add(detail, *raw ? ": " : "");
    quote_terminal(detail, raw);
}

/* A script that went silent may have said what it was at. */
static void add_last_step(struct buffer *detail, const struct buffer *out)
{
    const char *text = buffer_text(out);
    const char *newline = out->length ? memrchr(text, '\n', out->length - 1) : NULL;
    const char *step = after_prefix(newline ? newline + 1 : text, "sparklab:tick ");
    AUTO_FREE char *raw = step ? strndup(step, strcspn(step, "\n")) : NULL;

    if (is_blank(raw) || strlen(raw) > STEP_LIMIT)
        return;
    buffer_add(detail, ", while ");
    quote_terminal(detail, raw);
}

const char *reply_failure(const struct remote_job *job, const struct reply *reply,
                          struct buffer *detail)
{
    if (job->outcome != REMOTE_EXITED)
        quote_terminal(detail, job->detail);
    if (job->outcome == REMOTE_BROKEN)
        add_last_step(detail, &job->out);
    if (job->outcome == REMOTE_KEY_MISMATCH) {
        buffer_add(detail, "; if you know why it changed, enroll the host with --new-host-key");
        return "refused";
    }
    if (job->outcome != REMOTE_EXITED)
        return job->outcome == REMOTE_UNREACHABLE ? "unreachable" : "failed";
    for (size_t i = 0; i < reply->problems.count && i < PROBLEMS_SHOWN; i++)
        buffer_add_item(detail, "; ", reply->problems.items[i]);
    if (reply->problems.count > PROBLEMS_SHOWN)
        buffer_printf(detail, "; and %zu more", reply->problems.count - PROBLEMS_SHOWN);
    if (!reply->ended || job->exit_status != 0) {
        buffer_add_item(detail, "; ", "the script stopped early");
        add_last_line(detail, &job->err);
    }
    return detail->length || detail->failed ? "failed" : NULL;
}
