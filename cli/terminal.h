/* Standard error and the terminal: messages, progress, colour and questions. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "spark.h"

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum colour {
    PLAIN,
    BOLD,
    GREEN,
    YELLOW,
    RED,
};

/* The sequence that starts a colour, or ends it for PLAIN; "" where the stream takes none. */
const char *paint(FILE *stream, enum colour colour);
/* Prints with control characters escaped. A failed write shows in ferror(), which main() checks. */
void put_text(FILE *stream, const char *text);
/* For the program's own words only. */
void put(FILE *stream, const char *format, ...) PRINTF(2);
/* Prints "sparklab: ..." and gives SPARK_INVALID. */
spark_status usage_error(const char *format, ...) PRINTF(1);
/* NULL if there has been none. */
const char *last_usage_error(void);
void print_error(const char *message);
/* Ends the program when an allocation has failed; else gives the pointer back. */
void *must_have(void *pointer);

/* Lets the library report and ask through the terminal. */
void terminal_attach(spark_lab *lab);
void clear_progress(void);
/* Reads a line from the terminal. Returns 0, or -1 when there is no terminal or no line. */
int ask(const char *prompt, bool is_secret, char *answer, size_t size);
