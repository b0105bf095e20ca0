#include "plan/machine.h"

#include "base/digest.h"
#include "base/quote.h"
#include "base/text.h"

enum {
    LINE_SIZE = 512,
    MACHINE_ID_DIGITS = 32,
};

const char *reported_line(struct plan *plan, const char *text)
{
    char raw[LINE_SIZE] = "";
    char safe[LINE_SIZE];
    size_t length = strcspn(text, "\n");

    memcpy(raw, text, length < sizeof(raw) ? length : sizeof(raw) - 1);
    quote_terminal_into(safe, sizeof(safe), text_trim(raw));
    return plan_text(plan, "%s", safe);
}

static bool is_placeholder(const char *serial)
{
    static const char *const texts[] = {"none", "default string", "not specified",
                                        "system serial number"};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        if (strcasecmp(serial, texts[i]) == 0)
            return true;
    return !serial[strspn(serial, "0")] || strcasestr(serial, "to be filled") == serial;
}

/* The firmware goes first, since the file is copied along with a disk. */
const char *fact_serial(struct plan *plan)
{
    /* By a program, since it is no failure that a container may not read it. */
    const char *firmware = reported_line(
        plan, fact_run(plan, 0, NULL, WORDS("cat", "/sys/class/dmi/id/product_serial")).out);
    struct pieces lines = plan_lines(plan, fact_file(plan, "/etc/dgx-release").text);

    if (!is_placeholder(firmware))
        return firmware;
    EACH (line, &lines) {
        const char *value = after_prefix(*line, "DGX_SERIAL_NUMBER=");
        if (value)
            return reported_line(plan,
                                 piece_at(plan_columns(plan, value, '"'), *value == '"' ? 1 : 0));
    }
    return "";
}

const char *machine_id_digest(struct plan *plan, const char *content)
{
    char digest[DIGEST_TEXT_SIZE] = "";
    AUTO_BUFFER(text);

    buffer_add(&text, content);
    if (*content)
        PLAN_TRY(plan, digest_buffer(&text, digest, plan->error));
    return plan_text(plan, "%.*s", MACHINE_ID_DIGITS, digest);
}
