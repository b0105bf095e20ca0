/* One quoting function for each place that outside text can reach. */
#pragma once

#include "base/buffer.h"

/* One word for a POSIX shell. */
void quote_shell(struct buffer *out, const char *text);
/* Control characters and invalid UTF-8 become \n, \t or \xNN; the rest stays. */
void quote_terminal(struct buffer *out, const char *text);
/* The same without allocating: cut to fit. */
void quote_terminal_into(char *out, size_t size, const char *text);
/* A path for exports(5). */
void quote_exports(struct buffer *out, const char *path);
/* A string, with its quotes, for Ganesha's configuration. */
void quote_ganesha(struct buffer *out, const char *text);
/* A location for an autofs map. */
void quote_autofs(struct buffer *out, const char *text);
/* A field of passwd(5), which has no escapes: separators become spaces. */
void quote_passwd(struct buffer *out, const char *text);
