#include "import/heading.h"

#include "base/text.h"

/* The ASCII character that stands for this one; 0 when it counts for nothing; -1 when none does. */
static int plain_character(uint32_t code)
{
    static const char latin[] = "aaaaaaaceeeeiiiidnooooo ouuuuyts"
                                "aaaaaaaceeeeiiiidnooooo ouuuuyty";

    if (code >= 0xff01 && code <= 0xff5e) /* full-width forms */
        code -= 0xfee0;
    if (code >= 0xc0 && code <= 0xff)
        code = (unsigned char)latin[code - 0xc0];
    if (code >= 'A' && code <= 'Z')
        code += 'a' - 'A';
    if ((code >= 'a' && code <= 'z') || (code >= '0' && code <= '9'))
        return (int)code;

    bool is_accent = code >= 0x300 && code <= 0x36f;
    bool is_punctuation = code < 0xc0 || (code >= 0x2000 && code <= 0x206f) || code == 0xfeff;
    return is_accent || is_punctuation ? 0 : -1;
}

const char *word_key(const char *text, char key[WORD_KEY_SIZE])
{
    size_t used = 0;

    while (*text && used + 4 < WORD_KEY_SIZE) {
        uint32_t code;
        size_t length = utf8_next(text, &code);
        int plain = length ? plain_character(code) : 0;
        if (plain > 0)
            key[used++] = (char)plain;
        for (size_t i = 0; plain < 0 && i < length; i++)
            key[used++] = text[i];
        text += length ? length : 1;
    }
    key[used] = '\0';
    return key;
}

static bool key_fits(const char *key, size_t key_length, const char *pattern, size_t length)
{
    bool any_start = pattern[0] == '*';
    bool any_end = pattern[length - 1] == '*';

    pattern += any_start;
    length -= (size_t)any_start + any_end;
    if (length > key_length)
        return false;
    if (any_start && any_end)
        return memmem(key, key_length, pattern, length);
    if (any_start)
        return memcmp(key + key_length - length, pattern, length) == 0;
    return (any_end || length == key_length) && memcmp(key, pattern, length) == 0;
}

bool key_matches(const char *key, const char *patterns)
{
    size_t key_length = strlen(key);

    while (key_length && *patterns) {
        const char *end = strchrnul(patterns, ' ');
        if (key_fits(key, key_length, patterns, (size_t)(end - patterns)))
            return true;
        patterns = *end ? end + 1 : end;
    }
    return false;
}

bool word_matches(const char *text, const char *patterns)
{
    char key[WORD_KEY_SIZE];

    return key_matches(word_key(text, key), patterns);
}

bool same_word(const char *a, const char *b)
{
    char a_key[WORD_KEY_SIZE];
    char b_key[WORD_KEY_SIZE];

    return *word_key(a, a_key) ? streq(a_key, word_key(b, b_key)) : streq(a, b);
}

static const struct heading *find_exactly(const struct vocabulary *vocabulary, const char *text)
{
    char key[WORD_KEY_SIZE];

    word_key(text, key);
    for (const struct heading *heading = vocabulary->headings; heading->patterns; heading++)
        if (key_matches(key, heading->patterns))
            return heading;
    return NULL;
}

/* A remark may repeat the meaning, as in "Login (NetID)", but not change it: "Login (GitHub)". */
const struct heading *heading_find(const struct vocabulary *vocabulary, const char *text)
{
    const struct heading *heading = find_exactly(vocabulary, text);
    const char *remark = strchr(text, '(');
    char before[WORD_KEY_SIZE] = "";

    if (heading || !remark || remark - text >= WORD_KEY_SIZE)
        return heading;
    memcpy(before, text, (size_t)(remark - text));
    heading = find_exactly(vocabulary, before);
    return word_matches(remark, "required optional") || find_exactly(vocabulary, remark) == heading
               ? heading
               : NULL;
}
