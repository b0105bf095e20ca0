#include "views.h"

void print_why(const struct call *call, const json_t *answer)
{
    bool allowed = json_is_true(json_object_get(answer, "allowed"));
    const char *mode = field_text(answer, "mode");

    (void)call;
    put(stdout, "%s%s%s%s%s\n", paint(stdout, allowed ? GREEN : RED),
        allowed ? "allowed" : "not allowed", paint(stdout, PLAIN), *mode ? ": " : "", mode);
    print_labelled("  ", json_object_get(answer, "reasons"));
}
