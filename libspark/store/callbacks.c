/* Everything that the library has to say or ask goes through the caller's callbacks. */
#include "base/quote.h"
#include "store/lab.h"

enum {
    ANSWER_SIZE = 1024
};

void spark_on_notice(spark_lab *lab, spark_notice_fn callback, void *data)
{
    lab->notice = callback;
    lab->notice_data = data;
}

void spark_on_progress(spark_lab *lab, spark_progress_fn callback, void *data)
{
    lab->progress = callback;
    lab->progress_data = data;
}

void spark_on_question(spark_lab *lab, spark_question_fn callback, void *data)
{
    lab->question = callback;
    lab->question_data = data;
}

/* Declares `text`, the variadic arguments of the calling function formatted for a terminal. */
#define FORMAT_SAFELY(text, format)                                                                \
    AUTO_BUFFER(text);                                                                             \
    do {                                                                                           \
        AUTO_BUFFER(raw);                                                                          \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        buffer_vprintf(&raw, (format), arguments);                                                 \
        va_end(arguments);                                                                         \
        quote_terminal(&(text), buffer_text(&raw));                                                \
    } while (0)

void lab_tell(spark_lab *lab, spark_notice level, const char *format, ...)
{
    FORMAT_SAFELY(text, format);
    if (lab->notice)
        lab->notice(lab->notice_data, level, buffer_text(&text));
}

void lab_progress(spark_lab *lab, const char *task, size_t done, size_t total)
{
    if (lab->progress)
        lab->progress(lab->progress_data, task, done, total);
}

static bool ask(spark_lab *lab, spark_question kind, const struct buffer *prompt,
                struct buffer *answer)
{
    char text[ANSWER_SIZE] = "";
    bool answered =
        lab->question && !prompt->failed &&
        lab->question(lab->question_data, kind, buffer_text(prompt), text, sizeof(text)) == 0;

    buffer_add_bytes(answer, text, answered ? strnlen(text, sizeof(text)) : 0);
    explicit_bzero(text, sizeof(text));
    return answered && !answer->failed;
}

bool lab_confirm(spark_lab *lab, const char *format, ...)
{
    AUTO_BUFFER(answer);

    FORMAT_SAFELY(prompt, format);
    return ask(lab, SPARK_ASK_CONFIRM, &prompt, &answer) && streq(buffer_text(&answer), "yes");
}

bool lab_ask_secret(spark_lab *lab, struct buffer *secret, const char *format, ...)
{
    FORMAT_SAFELY(prompt, format);
    return ask(lab, SPARK_ASK_SECRET, &prompt, secret);
}

void spark_interrupt(spark_lab *lab)
{
    lab->interrupted = 1;
}
