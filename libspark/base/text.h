/* UTF-8, and text as people save and type it. */
#pragma once

#include "base/buffer.h"

enum {
    ENCODING_SIZE = 32
};

/* The length of the valid UTF-8 character that starts the text, or 0. Gives its code point. */
size_t utf8_next(const char *text, uint32_t *code_point);
/* Appends a character, or U+FFFD for a number that is none. */
void utf8_add(struct buffer *out, unsigned long code);
/* Control characters, and the invisible ones that change how a terminal orders text. */
bool is_control(uint32_t code_point);
/* Valid UTF-8 without control characters. */
bool text_is_plain(const char *text);

/*
 * Appends a file's content as UTF-8 with \n line ends. Valid UTF-8 is UTF-8, and `encoding` is then
 * ""; anything else is what uchardet says, which `encoding` names. Binary data is refused.
 */
spark_status text_decode(const struct buffer *bytes, struct buffer *out,
                         char encoding[ENCODING_SIZE], struct error *error);

/* Cuts white space, no-break and zero-width spaces included, from both ends, in place. */
char *text_trim(char *text);
/* Lowers ASCII letters in place, whatever the locale. */
char *text_lower(char *text);

/* A whole decimal number within the bounds. `what` names it in the error. */
spark_status parse_number(const char *what, const char *text, int64_t minimum, int64_t maximum,
                          int64_t *number, struct error *error);
/* yes, no, on, off, true, false, 1 or 0, in any case. */
spark_status parse_flag(const char *what, const char *text, bool *flag, struct error *error);
/* One of the words in "first|second|third". */
bool is_one_of(const char *text, const char *choices);
spark_status check_choice(const char *what, const char *text, const char *choices,
                          struct error *error);

/* The line is trimmed, not blank, and the callback's to change. */
typedef spark_status (*line_callback)(char *text, size_t line, void *data, struct error *error);

spark_status each_line(const char *origin, const char *text, line_callback each, void *data,
                       struct error *error);
/* Puts "origin:line: " before the message of a status that is not SPARK_OK. */
spark_status at_line(spark_status status, const char *origin, size_t line, struct error *error);
