#include "terminal.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30
};

static bool progress_is_shown;
static char *usage_message;
static struct termios terminal_before_secret;

static bool is_smart(FILE *stream)
{
    const char *term = getenv("TERM");

    return isatty(fileno(stream)) && term && strcmp(term, "dumb") != 0;
}

const char *paint(FILE *stream, enum colour colour)
{
    static const char *const sequences[] = {"\033[0m", "\033[1m", "\033[32m", "\033[33m",
                                            "\033[31m"};
    const char *no_colour = getenv("NO_COLOR");

    return is_smart(stream) && !(no_colour && *no_colour) ? sequences[colour] : "";
}

void *must_have(void *pointer)
{
    if (!pointer) {
        (void)fputs("sparklab: out of memory\n", stderr);
        exit(SPARK_FAILED);
    }
    return pointer;
}

void put(FILE *stream, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vfprintf(stream, format, arguments);
    va_end(arguments);
}

void put_text(FILE *stream, const char *text)
{
    char *escaped = must_have(spark_escape_text(text));

    (void)fputs(escaped, stream);
    free(escaped);
}

void clear_progress(void)
{
    if (progress_is_shown)
        put(stderr, "\r\033[K");
    progress_is_shown = false;
}

static void print_message(enum colour colour, const char *label, const char *text)
{
    clear_progress();
    (void)fflush(stdout);
    put(stderr, "%s%s%s ", paint(stderr, colour), label, paint(stderr, PLAIN));
    put_text(stderr, text);
    put(stderr, "\n");
}

void print_error(const char *message)
{
    print_message(RED, "sparklab:", message);
}

spark_status usage_error(const char *format, ...)
{
    char *message = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    print_error(must_have(length < 0 ? NULL : message));
    free(usage_message);
    usage_message = must_have(spark_escape_text(message));
    free(message);
    return SPARK_INVALID;
}

const char *last_usage_error(void)
{
    return usage_message;
}

static void show_notice(void *data, spark_notice kind, const char *text)
{
    (void)data;
    print_message(kind == SPARK_WARNING ? YELLOW : BOLD,
                  kind == SPARK_WARNING ? "warning:" : "note:", text);
}

static void show_progress(void *data, const char *task, size_t done, size_t total)
{
    (void)data;
    clear_progress();
    if (done >= total || !is_smart(stderr))
        return;
    put(stderr, "%s [", task);
    for (size_t cell = 0; cell < BAR_WIDTH; cell++)
        put(stderr, cell < done * BAR_WIDTH / total ? "#" : "-");
    put(stderr, "] %zu/%zu", done, total);
    progress_is_shown = true;
}

/* Ctrl-C at a password prompt must not leave the terminal without echo. */
static void restore_echo_and_die(int signal_number)
{
    (void)tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before_secret);
    (void)raise(signal_number);
}

static bool read_secret(const char *prompt, char *answer, size_t size)
{
    struct sigaction restore = {.sa_handler = restore_echo_and_die, .sa_flags = SA_RESETHAND};
    struct sigaction before;

    if (tcgetattr(STDIN_FILENO, &terminal_before_secret) != 0 ||
        sigaction(SIGINT, &restore, &before) != 0)
        return false;

    struct termios silent = terminal_before_secret;
    silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    bool answered = tcsetattr(STDIN_FILENO, TCSANOW, &silent) == 0;
    put(stderr, "%s", prompt);
    answered = answered && fgets(answer, (int)size, stdin);
    answered = tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before_secret) == 0 && answered;
    return sigaction(SIGINT, &before, NULL) == 0 && answered;
}

int ask(const char *prompt, bool is_secret, char *answer, size_t size)
{
    if (!isatty(STDIN_FILENO))
        return -1;
    clear_progress();
    if (!is_secret)
        put(stderr, "%s [y/N] ", prompt);
    if (is_secret ? !read_secret(prompt, answer, size) : !fgets(answer, (int)size, stdin))
        return -1;
    answer[strcspn(answer, "\n")] = '\0';
    return 0;
}

static int answer_question(void *data, spark_question kind, const char *prompt, char *answer,
                           size_t size)
{
    (void)data;
    if (ask(prompt, kind == SPARK_ASK_SECRET, answer, size) != 0)
        return -1;
    if (kind != SPARK_ASK_SECRET &&
        (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0))
        (void)snprintf(answer, size, "yes");
    return 0;
}

void terminal_attach(spark_lab *lab)
{
    spark_on_notice(lab, show_notice, NULL);
    spark_on_progress(lab, show_progress, NULL);
    spark_on_question(lab, answer_question, NULL);
}
